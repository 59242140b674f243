package runner

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

func TestScreen_BlamesOnlyTheFaultyConfig(t *testing.T) {
	for _, c := range []struct {
		habit    string
		failure  plan.Failure
		words    string
		contexts int // 3 if the worker dies: the first, one for the second try, and one for the next config
	}{
		{habit: "broken", failure: plan.FailCompile, words: "broken", contexts: 1},
		{habit: "refused", failure: plan.FailRuntime, words: "launch 1", contexts: 1},
		{habit: "wrong", failure: plan.FailWrong, words: "y is wrong in 1 of 1000 elements, the first at index 500", contexts: 1},
		{habit: "silent", failure: plan.FailWrong, words: "all 1000 elements", contexts: 1},
		{habit: "adds", failure: plan.FailWrong, words: "needs `role: inout` and `values: 0`", contexts: 1},
		{habit: "overrun", failure: plan.FailRuntime, words: "it wrote outside y", contexts: 1},
		{habit: "crash", failure: plan.FailRuntime, words: "illegal memory access", contexts: 3},
		{habit: "segfault", failure: plan.FailRuntime, words: "its process crashed", contexts: 3},
		{habit: "hang", failure: plan.FailTimeout, words: "running", contexts: 3},
	} {
		t.Run(c.habit, func(t *testing.T) {
			f := newFixture(t, "in_place=true")
			readings := f.screen("good " + c.habit + " good")
			wantSamples(t, readings[0].Samples, evaluate.ScreenRounds, 100)
			wantFailure(t, readings[1], c.failure, c.words)
			wantSamples(t, readings[2].Samples, evaluate.ScreenRounds, 100)
			if got := f.count("context"); got != c.contexts {
				t.Errorf("%d workers started, not %d", got, c.contexts)
			}
		})
	}
}

func TestScreen_ACrashThatDoesNotRepeatIsNotBlamed(t *testing.T) {
	f := newFixture(t, "")
	readings := f.screen("saboteur good")
	wantSamples(t, readings[1].Samples, evaluate.ScreenRounds, 100)
	if got := f.count("context"); got != 2 {
		t.Errorf("%d workers started, not 2", got)
	}
}

func TestScreen_AKillFromOutsideIsNobodysFault(t *testing.T) {
	f := newFixture(t, "")
	readings, err := f.Screen(t.Context(), f.in, f.configs("good killed good"), 0)
	if len(readings) != 1 || !errors.Is(err, child.ErrKilled) {
		t.Errorf("got %v and the error %v", readings, err)
	}
	wantSamples(t, f.screen("good")[0].Samples, evaluate.ScreenRounds, 100)
}

func TestScreen_CancellingKillsAHungWorker(t *testing.T) {
	f := newFixture(t, "")
	t.Setenv(fakedriver.HangVariable, "0")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for f.count("launch") < 2 { // the reference, and then the hang
			time.Sleep(5 * time.Millisecond)
		}
		cancel()
	}()
	readings, err := f.Screen(ctx, f.in, f.configs("hang"), 0)
	if len(readings) > 0 || !errors.Is(err, context.Canceled) || f.process.Running() {
		t.Errorf("got %v and the error %v", readings, err)
	}
}

func TestScreen_WaitingForTheCardIsNoTimeout(t *testing.T) {
	f := newFixture(t, "")
	f.Timeout = time.Second
	f.screen("good")
	var hanging sync.WaitGroup
	defer hanging.Wait()
	launches := f.count("launch")
	hanging.Go(func() { _, _ = f.Screen(t.Context(), f.in, f.configs("hang"), 0) })
	for f.count("launch") == launches {
		time.Sleep(5 * time.Millisecond)
	}
	wantSamples(t, f.screen("good")[0].Samples, evaluate.ScreenRounds, 100)
}

func TestScreen_ACrashingReferenceIsNoConfigsFault(t *testing.T) {
	f := newFixture(t, "answer=crash")
	_, err := f.Screen(t.Context(), f.in, f.configs("good"), 0)
	wantError(t, err, "preparing the test data and the reference")
}

func TestTime_FindsTheConfigThatBringsTheWorkerDown(t *testing.T) {
	f := newFixture(t, "")
	timing := f.time("good/50 collapses broken good/200", evaluate.TimeOptions{Rounds: 4})
	wantSamples(t, timing.Readings[0].Samples, 4, 50)
	wantFailure(t, timing.Readings[1], plan.FailRuntime, "illegal memory access")
	wantFailure(t, timing.Readings[2], plan.FailCompile, "broken")
	wantSamples(t, timing.Readings[3].Samples, 4, 200)
}

func TestScreen_AProblemTooLargeStopsNoOther(t *testing.T) {
	f := newFixture(t, "n=250000000000")
	_, err := f.Screen(t.Context(), f.in, f.configs("good"), 0)
	if !errors.Is(err, ErrMemory) || !regexp.MustCompile(`needs \d{13} bytes, and \d+ are free`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
	f.use(fakedriver.Current().Manifest(), "")
	wantSamples(t, f.screen("good")[0].Samples, evaluate.ScreenRounds, 100)
}

// Each problem takes over half of the card, and a leak of one workspace a trial would fill it.
func TestScreen_ProblemsTakeTurnsAtMemoryAndLeakNone(t *testing.T) {
	t.Setenv(fakedriver.MemoryVariable, "4")
	f := newFixture(t, "n=1000")
	first := f.in
	f.use(fakedriver.Current().Manifest(), "n=1001")
	for range 30 {
		for _, in := range []*manifest.Instance{first, f.in} {
			f.in = in
			wantSamples(t, f.screen("good")[0].Samples, evaluate.ScreenRounds, 100)
		}
	}
	if got := f.count("context"); got != 1 {
		t.Errorf("%d workers started, not 1", got)
	}
}
