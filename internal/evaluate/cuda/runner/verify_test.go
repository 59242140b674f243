package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

func (f *fixture) verify(word string, launches int) plan.Reading {
	f.t.Helper()
	readings, err := f.Verify(f.t.Context(), f.in, f.configs(word), evaluate.VerifyOptions{Launches: launches})
	if err != nil {
		f.t.Fatal(err)
	}
	return readings[0]
}

func (f *fixture) once(word string) plan.Reading {
	return must(f.backend.Once(f.t.Context(), f.card.Device, f.in, f.configs(word)[0]))
}

// Each of these gives a right y on its first launch. Whatever screening finds, verifying must find too.
func TestFaultsThatTheFirstOutputHides(t *testing.T) {
	for _, c := range []struct {
		habit     string
		failure   plan.Failure
		words     string
		screening bool // finds it
		oneLaunch bool // shows it
	}{
		{habit: "off_by_one", failure: plan.FailWrong, words: "index is wrong in 1000 of 1000", screening: true, oneLaunch: true},
		{habit: "counter", failure: plan.FailWrong, words: "the counters tickets", screening: true, oneLaunch: true},
		{habit: "overwrite", failure: plan.FailRuntime, words: "overwrote its input x", screening: true, oneLaunch: true},
		{habit: "once", failure: plan.FailWrong, words: "on launch 2, y is unwritten", screening: true},
		{habit: "tally", failure: plan.FailWrong, words: "the counters tickets", screening: true},
		{habit: "rare", failure: plan.FailWrong, words: "on launch 8, y is wrong in 1 of 1000"},
		{habit: "stale", failure: plan.FailWrong, words: "on launch 3, y is unwritten, NaN or wrong in 1 of"},
	} {
		t.Run(c.habit, func(t *testing.T) {
			f := newFixture(t, "")
			wantFailure(t, f.verify(c.habit, 0), c.failure, c.words)
			if c.screening {
				wantFailure(t, f.screen(c.habit)[0], c.failure, c.words)
			}
			if c.oneLaunch {
				wantFailure(t, f.once(c.habit), c.failure, c.words)
			}
			wantSamples(t, f.screen("good")[0].Samples, evaluate.ScreenRounds, 100)
		})
	}
}

func TestVerify_ChecksExactlyTheLaunchesAskedFor(t *testing.T) {
	f := newFixture(t, "in_place=true")
	wantFailure(t, f.verify("rare", 7), "", "")
	wantFailure(t, f.verify("rare", 8), plan.FailWrong, "on launch 8")
	wantFailure(t, f.verify("once", 1), "", "")
	before := f.count("launch")
	wantFailure(t, f.verify("good", 2500), "", "")
	if got := f.count("launch") - before - evaluate.ScreenLaunches; got != 2500 {
		t.Errorf("%d launches were made in a row", got)
	}
}

func TestVerify_ALongCheckIsNoHang(t *testing.T) {
	f := newFixture(t, "")
	f.Timeout = time.Second
	wantFailure(t, f.verify("good/20000", 75), "", "")
	wantFailure(t, f.verify("hang", 1_000_000), plan.FailTimeout, "running")
}

func TestVerify_ASlowKernelGetsFewerLaunchesButAlwaysTwo(t *testing.T) {
	f := newFixture(t, "")
	f.screen("good")
	for us, most := range map[int]int{20000: 13, 300000: 2} {
		before := f.count("launch")
		wantFailure(t, f.verify(fmt.Sprint("good/", us), 0), "", "")
		if got := f.count("launch") - before; got < 2 || got > most {
			t.Errorf("a kernel of %d µs was launched %d times", us, got)
		}
	}
}

func TestVerify_ACheckCutShortIsNoPass(t *testing.T) {
	f := newFixture(t, "")
	f.screen("good")
	readings, err := f.Verify(within(t, 100*time.Millisecond), f.in, f.configs("good/20000"), evaluate.VerifyOptions{})
	if len(readings) > 0 || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v and the error %v", readings, err)
	}
}

func TestVerify_AReferenceThatOverwritesItsInputSpoilsNothing(t *testing.T) {
	f := newFixture(t, "answer=overwrite")
	wantFailure(t, f.verify("good", 2), "", "")
	wantFailure(t, f.verify("overwrite", 2), plan.FailRuntime, "overwrote its input x")
}

func TestVerify_AReferenceThatAddsToItsOutputIsExplained(t *testing.T) {
	f := newFixture(t, "answer=adds")
	_, err := f.Verify(t.Context(), f.in, f.configs("adds"), evaluate.VerifyOptions{})
	wantError(t, err, "a kernel that adds to its output needs `role: inout` and `values: 0`")
}

func TestVerify_EachOutputHasItsOwnTolerance(t *testing.T) {
	f := newFixture(t, "")
	manifest := filepath.Join(t.TempDir(), "lax.yaml")
	text := "extends: " + fakedriver.Current().Manifest() + "\nbuffers: {index: {role: output, type: i64, shape: [n], tolerance: 1e-2}}"
	must(0, os.WriteFile(manifest, []byte(text), 0o644))
	f.use(manifest, "")
	wantFailure(t, f.verify("off_by_one", 2), "", "")
	wantFailure(t, f.verify("wrong", 2), plan.FailWrong, "y is wrong")
}

func TestTime_BlamesTheConfigThatOverwritesAnInput(t *testing.T) {
	timing := newFixture(t, "").time("overwrite good", evaluate.TimeOptions{Rounds: 3})
	wantFailure(t, timing.Readings[0], plan.FailRuntime, "overwrote its input x")
	wantSamples(t, timing.Readings[1].Samples, 3, 100)
}
