package gputest

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// evaluator is a runner that never counts as busy, since the other tests share its card.
type evaluator struct{ runner *runner.Runner }

func (e evaluator) Try(ctx context.Context, t *tuner.Task, configs []rules.Values, bestUS float64) ([]plan.Reading, error) {
	return e.runner.Screen(ctx, t.Instance, configs, bestUS)
}

func (e evaluator) Race(ctx context.Context, t *tuner.Task, configs []rules.Values, rounds int) (tuner.Rounds, error) {
	timing, err := e.runner.Time(ctx, t.Instance, configs, evaluate.TimeOptions{Rounds: rounds})
	return tuner.Rounds{Readings: timing.Readings}, err
}

func (e evaluator) Confirm(ctx context.Context, t *tuner.Task, config rules.Values) (plan.Reading, error) {
	readings, err := e.runner.Verify(ctx, t.Instance, []rules.Values{config}, evaluate.VerifyOptions{})
	if err != nil {
		return plan.Reading{}, err
	}
	return readings[0], nil
}

func (e evaluator) Busy() bool            { return false }
func (e evaluator) Release(t *tuner.Task) { e.runner.Release(t.Instance) }

func openStore(t *testing.T) *paramstore.Store {
	store, err := paramstore.Open(filepath.Join(t.TempDir(), "tuna.db"), paramstore.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func tune(
	t *testing.T, r *runner.Runner, store *paramstore.Store, in *manifest.Instance, only map[string][]any, o tuner.Options,
) tuner.Result {
	t.Helper()
	task := tuner.NewTask(in.Kernel, in.Problem, only, in.GPU, pool.NVRTC.Version.String())
	cards := []tuner.Card{{Evaluator: evaluator{runner: r}, GPU: in.GPU, UUID: device.UUID}}
	results, err := tuner.Run(t.Context(), store, cards, []*tuner.Task{task}, o)
	check(t, err)
	check(t, results[0].Err)
	if w := results[0].Winner; w == nil || w.Config["HABIT"] != "good" || !(w.TimeUS > 0) {
		t.Fatalf("the winner is %+v", w)
	}
	return results[0]
}

func TestGPUAFaultyKernelTunesToTheEnd(t *testing.T) {
	in := bind(t, "faulty", "", needGPU(t))
	reserve(t, 1)
	r := impatientRunner(t, in)
	store := openStore(t)
	only := map[string][]any{"THREADS": {int64(128)}, "room": {int64(1)}}
	options := tuner.Options{Strategy: "auto", Trials: 100, Cores: 8}

	first := tune(t, r, store, in, only, options)
	trials, err := store.Trials(first.Task.About.Key, first.Task.About.Build)
	if err != nil || len(trials) != len(expectedFailures) {
		t.Errorf("%d of %d habits are stored, and the error is %v", len(trials), len(expectedFailures), err)
	}
	for _, trial := range trials {
		checkFailure(t, trial.Config, trial.Failure, trial.Detail)
	}
	if resumed := tune(t, r, store, in, only, options); resumed.New != 0 || len(resumed.Failures) > 0 {
		t.Errorf("resuming tried %d configs, and met the failures %v", resumed.New, resumed.Failures)
	}
}

func TestGPUASlowKernelKeepsItsBudget(t *testing.T) {
	const budget, launch, slack = 2 * time.Second, 300 * time.Millisecond, 300 * time.Millisecond
	in := bind(t, "faulty", "delay_ms=300", needGPU(t))
	r := slowRunner(t, in)
	store := openStore(t)
	start := time.Now()
	only := map[string][]any{"HABIT": {"good"}, "THREADS": {int64(128)}}
	result := tune(t, r, store, in, only, tuner.Options{Strategy: "auto", Deadline: start.Add(budget)})
	if took := time.Since(start); took > budget+launch+slack || result.Winner.TimeUS < 290e3 {
		t.Errorf("it took %v of a budget of %v, and timed the kernel at %g µs", took, budget, result.Winner.TimeUS)
	}
}
