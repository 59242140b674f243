package runner

import (
	"testing"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// The fake's clock is exact, so any launch delay or warm-up in a sample would show.
func TestTime_SamplesConfigsAndBaselines(t *testing.T) {
	f := newFixture(t, "")
	timing := f.time("good/10 wrong good/200", evaluate.TimeOptions{Rounds: 5, Cublas: true, Floor: true, Hot: true})
	wantSamples(t, timing.Readings[0].Samples, 5, 10)
	wantFailure(t, timing.Readings[1], plan.FailWrong, "index 500")
	wantSamples(t, timing.Readings[2].Samples, 5, 200)
	wantSamples(t, timing.Hot[2], 5, 200)
	wantSamples(t, timing.Cublas, 5, fakedriver.CublasUS)
	wantSamples(t, timing.Floor, 5, fakedriver.FloorUS)
	if timing.CPU[0] <= 0 || timing.ClockShare != 0.9 || timing.Bytes != 16000 {
		t.Errorf("got %+v", timing)
	}
}

func TestTime_GoesOnWithoutCublas(t *testing.T) {
	t.Setenv("TUNA_CUBLAS", t.TempDir())
	timing := newFixture(t, "").time("good", evaluate.TimeOptions{Rounds: 3, Cublas: true})
	wantSamples(t, timing.Readings[0].Samples, 3, 100)
	wantSamples(t, timing.Cublas, 0, 0)
}

func TestTime_VerifiesAgainAfterwards(t *testing.T) {
	timing := newFixture(t, "").time("tires good", evaluate.TimeOptions{Rounds: 3})
	wantFailure(t, timing.Readings[0], plan.FailWrong, "after timing, y is wrong")
	wantSamples(t, timing.Readings[1].Samples, 3, 100)
}

func TestScreen_AClearlySlowerConfigGetsOneSample(t *testing.T) {
	f := newFixture(t, "")
	readings := must(f.Screen(t.Context(), f.in, f.configs("good/50 good/200"), 50))
	wantSamples(t, readings[0].Samples, evaluate.ScreenRounds, 50)
	if slow := readings[1].Samples; len(slow) != 1 || slow[0] < 200 || slow[0] > 200+fakedriver.LaunchUS+0.1 {
		t.Errorf("got the samples %v", slow)
	}
}

// On its own output the kernel would take a tenth of its time, and a restoring copy would add 30 µs.
func TestAnInPlaceKernelIsTimedOnFreshData(t *testing.T) {
	// The larger buffer has only two copies, which is fewer than a sample's window has room for.
	for _, problem := range []string{"in_place=true", "in_place=true n=100000"} {
		f := newFixture(t, problem)
		wantSamples(t, f.screen("sorts/50")[0].Samples, evaluate.ScreenRounds, 50)
		timing := f.time("sorts/50 sorts/20000", evaluate.TimeOptions{Rounds: 3, Hot: true})
		wantSamples(t, timing.Readings[0].Samples, 3, 50)
		wantSamples(t, timing.Hot[0], 3, 50)
		// The fake really waits for a slow kernel, but not for the same on stale data.
		if timing.CPU[1] < 20000 {
			t.Errorf("the host waited %g µs for a call of 20000", timing.CPU[1])
		}
	}
}

func TestScreen_AVerySlowKernelIsLaunchedOnlyToCheckIt(t *testing.T) {
	f := newFixture(t, "in_place=true")
	wantSamples(t, f.screen("sorts/300000")[0].Samples, 1, 300000)
}
