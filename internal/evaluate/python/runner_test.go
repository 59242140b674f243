package python

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/stats"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// Each test runs with the CPU standing in for a card, and on a real one.

func TestWrongAnswersFail(t *testing.T)    { wrongAnswersFail(t, onCPU(t)) }
func TestGPUWrongAnswersFail(t *testing.T) { wrongAnswersFail(t, onGPU(t)) }

func wrongAnswersFail(t *testing.T, device cuda.Device) {
	f := open(t, device, "faulty.yaml")
	in := f.bind("")
	for does, detail := range map[string]string{
		"writes_nothing": "the output is unwritten, NaN or wrong in 65536 of 65536 elements",
		"misses_a_tile":  "the output is wrong in 4 of 65536 elements",
		"is_right_once":  "on launch 2, the output is unwritten",
		"overwrites":     "it overwrote its input x",
	} {
		f.expect("before "+does, f.screen(in, "does=right"), "")
		f.expect(does, f.screen(in, "does="+does), plan.FailWrong, detail)
	}
	f.expect("in inference mode", f.screen(in, "does=infers"), "")
	f.expect("within the tolerance of floats", f.screen(in, "does=is_off_by_one"), "")
	f.expect("integers", f.screen(f.bind("task=integers"), "does=is_off_by_one"), plan.FailWrong, "65536 of 65536")

	pair := configs(in, "does=is_seldom_wrong", "does=right")
	readings, err := f.runner.Verify(t.Context(), in, pair, evaluate.VerifyOptions{Launches: 150})
	ok(t, err)
	f.expect("seldom wrong", readings[0], plan.FailWrong, "on launch 100")
	f.expect("always right", readings[1], "")

	tooLarge := f.bind("task=too_large")
	_, err = f.runner.Screen(t.Context(), tooLarge, configs(in, ""), 0)
	if err == nil || !strings.Contains(err.Error(), "1024.00 GiB") {
		t.Errorf("a problem that does not fit gave %v", err)
	}
	f.expect("after it was dropped to make room", f.screen(in, "does=right"), "")
}

func TestOnlyTheGuiltyConfigIsBlamed(t *testing.T)    { onlyTheGuiltyConfigIsBlamed(t, onCPU(t)) }
func TestGPUOnlyTheGuiltyConfigIsBlamed(t *testing.T) { onlyTheGuiltyConfigIsBlamed(t, onGPU(t)) }

func onlyTheGuiltyConfigIsBlamed(t *testing.T, device cuda.Device) {
	f := open(t, device, "faulty.yaml")
	in := f.bind("")
	batch := configs(in, "does=prints", "does=raises", "does=exits", "does=dies", "does=segfaults", "does=hangs", "does=right")
	readings, err := f.runner.Screen(t.Context(), in, batch, 0)
	ok(t, err)
	f.expect("prints", readings[0], "")
	f.expect("raises", readings[1], plan.FailRuntime, "KeyError: 'tile'\nwhich led to RuntimeError: the launch failed", "faulty.py:")
	if size := len(readings[1].Detail); size > 5000 {
		t.Errorf("the failure is stored with %d bytes", size)
	}
	f.expect("exits", readings[2], plan.FailRuntime, "SystemExit: 3")
	f.expect("dies", readings[3], plan.FailRuntime, "exit status 7", "last words")
	f.expect("segfaults", readings[4], plan.FailRuntime, "segmentation fault", "in misbehave")
	f.expect("hangs", readings[5], plan.FailTimeout)
	f.expect("right", readings[6], "")
}

func TestTimes(t *testing.T)    { times(t, onCPU(t)) }
func TestGPUTimes(t *testing.T) { times(t, onGPU(t)) }

func times(t *testing.T, device cuda.Device) {
	f := open(t, device, "faulty.yaml")
	in := f.bind("")
	near := func(what string, samples []float64, us float64) {
		t.Helper()
		// A real card's clock is not the kernel's 2 GHz, and its other launches take time too.
		if got := stats.Median(samples); math.Abs(got-us) > 0.01 && (device.Name == "CPU" || got < 0.7*us || got > 1.6*us+30) {
			t.Errorf("%s takes %.1f µs, not %.0f", what, got, us)
		}
	}
	baselines, err := f.runner.Baselines(t.Context(), in)
	ok(t, err)
	compared := append(configs(in, "us=100", "us=200 does=gains_from_l2", "does=raises", "does=escapes"), baselines[0].Config)
	timing, err := f.runner.Time(t.Context(), in, compared, evaluate.TimeOptions{Rounds: 4, Hot: true})
	ok(t, err)
	t.Logf("%+v", timing)
	near("a plain call", timing.Readings[0].Samples, 100)
	near("a call on cold inputs", timing.Readings[1].Samples, 200)
	if hot := stats.Median(timing.Hot[1]); hot > 100 || timing.CPU[1] <= 0 || len(timing.Readings[0].Samples) != 4 {
		t.Errorf("with hot inputs it takes %.0f µs, the host waits %.0f, and there are not 4 samples", hot, timing.CPU[1])
	}
	f.expect("raises", timing.Readings[2], plan.FailRuntime)
	near("a call that a graph leaves out", timing.Readings[3].Samples, 100)
	near("a baseline outside the space", timing.Readings[4].Samples, 300)
	if timing.Readings[0].ByEvents || !timing.Readings[3].ByEvents {
		t.Error("only the call that a graph leaves out should be timed by events")
	}

	inPlace := f.screen(f.bind("task=in_place"), "us=200")
	f.expect("in place", inPlace, "")
	near("a call in place", inPlace.Samples, 200)

	slow, err := f.runner.Screen(t.Context(), in, configs(in, "us=1000"), 100)
	ok(t, err)
	if len(slow[0].Samples) != 1 {
		t.Errorf("a hopeless config got %d samples", len(slow[0].Samples))
	}

	waits := f.screen(in, "does=waits us=1000")
	near("a call that waits", waits.Samples, 1000)
	if !waits.ByEvents || f.screen(in, "does=right").ByEvents {
		t.Error("only the call that waits should be timed by events")
	}

	late, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	if _, err := f.runner.Time(late, in, compared[:1], evaluate.TimeOptions{Rounds: 4}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after the deadline there is %v, and not an error", err)
	}
}

func TestTritonFaults(t *testing.T)    { tritonFaults(t, onCPU(t)) }
func TestGPUTritonFaults(t *testing.T) { tritonFaults(t, onGPU(t)) }

func tritonFaults(t *testing.T, device cuda.Device) {
	need(t, "triton")
	f := open(t, device, "tiles.yaml")
	in := f.bind("k=64")
	screen := func(does string) plan.Reading { return f.screen(in, "BLOCK_K=64 num_stages=2 does="+does) }
	f.expect("the default", f.screen(in, ""), plan.FailRuntime, "accumulate needs", "bytes of shared memory")
	f.expect("a bad range", screen("fails_to_compile"), plan.FailCompile, "arange's range must be a power of 2\n", "LENGTH + 1")
	f.expect("adding twice", screen("adds_twice"), plan.FailWrong)
	f.expect("past an input", screen("writes_past_input"), plan.FailRuntime, "it wrote outside c")
	f.expect("past an output", screen("writes_past_output"), plan.FailRuntime, "it wrote outside a tensor that it allocated")
	if device.Name != "CPU" {
		f.expect("an illegal address", screen("faults"), plan.FailRuntime, "illegal memory access")
	}
	right := screen("right")
	f.expect("right", right, "")
	if right.ByEvents || !strings.Contains(right.Note, "the default config cannot run") {
		t.Errorf("it should be timed in a graph, with a note on where the right answer is from: %+v", right)
	}
}

func TestTuningATritonKernel(t *testing.T)    { tuningATritonKernel(t, onCPU(t)) }
func TestGPUTuningATritonKernel(t *testing.T) { tuningATritonKernel(t, onGPU(t)) }

// The kernel adds into an input, has no reference, and its default config needs too much shared memory.
func tuningATritonKernel(t *testing.T, device cuda.Device) {
	need(t, "triton")
	t.Setenv("TRITON_CACHE_DIR", t.TempDir())
	f := open(t, device, "tiles.yaml")
	store, err := paramstore.Open(filepath.Join(t.TempDir(), "tuna.db"), paramstore.Options{})
	ok(t, err)
	defer store.Close()
	tune := func(toolchain string) tuner.Result {
		in := f.bind("k=64")
		only := map[string][]any{"BLOCK_K": {int64(128), int64(256), int64(512)}, "num_stages": {int64(2), int64(9)}}
		task := tuner.NewTask(f.kernel, in.Problem, only, in.GPU, toolchain)
		cards := []tuner.Card{evaluate.ForTuner(f.card, f.runner)}
		results, err := tuner.Run(t.Context(), store, cards, []*tuner.Task{task}, tuner.Options{Strategy: "exhaustive"})
		ok(t, errors.Join(err, results[0].Err))
		return results[0]
	}
	first := tune(f.backend.Toolchain(f.kernel))
	t.Logf("%+v\n%+v", first, first.Winner)
	if first.Trials != 6 || first.Failed == 0 || device.Name == "CPU" && first.Winner.Config["BLOCK_K"] != int64(256) {
		t.Errorf("%d trials, %d failed, and the winner is %v", first.Trials, first.Failed, first.Winner.Config)
	}
	compiled := f.backend.Compiled()
	if compiled < int64(first.Trials-first.Failed) {
		t.Errorf("the compilers made only %d kernels, so the host made the rest", compiled)
	}
	if again := tune(f.backend.Toolchain(f.kernel)); again.New != 0 {
		t.Errorf("a second run repeated %d trials", again.New)
	}
	if upgraded := tune("triton 99"); upgraded.New != 6 || f.backend.Compiled() != compiled {
		t.Errorf("under another toolchain there were %d new trials, and %d compilations", upgraded.New, f.backend.Compiled()-compiled)
	}
}
