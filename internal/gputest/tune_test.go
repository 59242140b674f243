package gputest

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// evaluator is a rig that never counts as busy, since the other tests share its card.
type evaluator struct{ rig *rig.Rig }

func (e evaluator) Try(ctx context.Context, t *tuner.Task, configs []rules.Values, bestUS float64) ([]plan.Reading, error) {
	return e.rig.Try(ctx, t.Instance, configs, bestUS)
}

func (e evaluator) Race(ctx context.Context, t *tuner.Task, configs []rules.Values, rounds int) (tuner.Heat, error) {
	race, err := e.rig.Race(ctx, t.Instance, configs, rig.RaceOptions{Rounds: rounds})
	return tuner.Heat{Readings: race.Readings}, err
}

func (e evaluator) Busy() bool            { return false }
func (e evaluator) Release(t *tuner.Task) { e.rig.Release(t.Instance) }

func openStore(t *testing.T) *paramstore.Store {
	store, err := paramstore.Open(filepath.Join(t.TempDir(), "tuna.db"), paramstore.Options{})
	ok(t, err)
	t.Cleanup(func() { ok(t, store.Close()) })
	return store
}

func tune(t *testing.T, r *rig.Rig, store *paramstore.Store, in *kernels.Instance, only map[string][]any, o tuner.Options) tuner.Result {
	t.Helper()
	task := tuner.NewTask(in.Kernel, in.Problem, only, in.GPU, pool.NVRTC.Version.String())
	results, err := tuner.Run(t.Context(), store, []tuner.Card{{Evaluator: evaluator{r}, GPU: in.GPU, UUID: device.UUID}}, []*tuner.Task{task}, o)
	ok(t, err)
	ok(t, results[0].Err)
	if w := results[0].Winner; w == nil || w.Config["HABIT"] != "good" || !(w.TimeUS > 0) {
		t.Fatalf("the winner is %+v", w)
	}
	return results[0]
}

func TestGPUAFaultyKernelTunesToTheEnd(t *testing.T) {
	in := bind(t, "faulty", "", needGPU(t))
	sit(t, 1)
	r := hastyRig(t, in)
	store, only := openStore(t), map[string][]any{"THREADS": {int64(128)}, "room": {int64(1)}}
	options := tuner.Options{Strategy: "auto", Trials: 100, Cores: 8}

	first := tune(t, r, store, in, only, options)
	trials, err := store.Trials(first.Task.About.Key, first.Task.About.Build)
	if err != nil || len(trials) != len(verdicts) {
		t.Errorf("%d of %d habits are stored, and the error is %v", len(trials), len(verdicts), err)
	}
	for _, trial := range trials {
		checkVerdict(t, trial.Config, trial.Failure, trial.Detail)
	}
	if resumed := tune(t, r, store, in, only, options); resumed.New != 0 || len(resumed.Failures) > 0 {
		t.Errorf("resuming tried %d configs, and met the failures %v", resumed.New, resumed.Failures)
	}
}

func TestGPUASlowKernelKeepsItsBudget(t *testing.T) {
	const budget, launch, slack = 2 * time.Second, 300 * time.Millisecond, 300 * time.Millisecond
	in := bind(t, "faulty", "delay_ms=300", needGPU(t))
	r, store := slowRig(t, in), openStore(t)
	start := time.Now()
	result := tune(t, r, store, in, map[string][]any{"HABIT": {"good"}, "THREADS": {int64(128)}}, tuner.Options{Strategy: "auto", Deadline: start.Add(budget)})
	if took := time.Since(start); took > budget+launch+slack || result.Winner.TimeUS < 290e3 {
		t.Errorf("it took %v of a budget of %v, and timed the kernel at %g µs", took, budget, result.Winner.TimeUS)
	}
}
