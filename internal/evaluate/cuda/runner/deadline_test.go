package runner

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

func within(t *testing.T, limit time.Duration) context.Context {
	return fakedriver.Within(t.Context(), limit)
}

// Loading cuBLAS can use up the time that is left. All that is known by then is a lone launch of each,
// and cuBLAS's includes its choice of a kernel: taken for samples, they make 0.78 times look like 1.5.
func TestTime_ADeadlineNeverTurnsAnEstimateIntoASample(t *testing.T) {
	t.Setenv(fakedriver.CublasLoadVariable, "600")
	f := newFixture(t, "")
	f.screen("good")
	options := evaluate.TimeOptions{Rounds: 8, Cublas: true}
	timing, err := f.Time(within(t, 500*time.Millisecond), f.in, f.configs("good"), options)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %+v and the error %v", timing, err)
	}
	timing = f.time("good", options)
	wantSamples(t, timing.Readings[0].Samples, 8, 100)
	wantSamples(t, timing.Cublas, 8, fakedriver.CublasUS)
}

// The deadlines fall in the verification, the warm-up and the first rounds of a 300 ms kernel.
func TestTime_TooFewRoundsAreADeadlineError(t *testing.T) {
	f := newFixture(t, "")
	f.screen("good")
	for _, ms := range []int{200, 500, 800, 1400} {
		ctx := within(t, time.Duration(ms)*time.Millisecond)
		timing, err := f.Time(ctx, f.in, f.configs("good/300000"), evaluate.TimeOptions{Rounds: 8})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("in %d ms, got %+v and the error %v", ms, timing, err)
		}
	}
}

func TestTime_TakesTheRoundsThatFitAndStillVerifiesAgain(t *testing.T) {
	f := newFixture(t, "")
	f.screen("good tires")
	timing, err := f.Time(within(t, 3*time.Second), f.in, f.configs("good/20000 tires/10"), evaluate.TimeOptions{Rounds: 1000})
	if err != nil {
		t.Fatal(err)
	}
	samples := timing.Readings[0].Samples
	if len(samples) < 3 || len(samples) > 150 {
		t.Errorf("got %d samples of 20 ms in 3 s", len(samples))
	}
	wantSamples(t, samples, len(samples), 20000)
	wantFailure(t, timing.Readings[1], "correctness", "after timing")
}

func TestScreen_ADeadlineStopsLaunchesAndSparesTheWorker(t *testing.T) {
	f := newFixture(t, "")
	f.screen("good")
	before := f.count("launch")
	_, err := f.Screen(within(t, 500*time.Millisecond), f.in, f.configs(strings.Repeat("good/300000 ", 10)), 0)
	if launches := f.count("launch") - before; launches > 2 || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%d launches of 300 ms started within 500 ms, and the error is %v", launches, err)
	}
	f.screen("good")
	if got := f.count("context"); got != 1 {
		t.Errorf("%d workers started, not 1", got)
	}
}
