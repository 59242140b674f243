package tuner

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

func failing(failure plan.Failure, when func(call) bool) func(call) plan.Reading {
	return func(c call) (r plan.Reading) {
		if when(c) {
			r = plan.Reading{Failure: failure, Detail: fmt.Sprintf("k.cu(%d): error\nmore", c.x)}
		}
		return r
	}
}

func TestFailure_OneConfig(t *testing.T) {
	l, task := newFixture(t), grid(1, 20)
	r := l.tune(&script{us: valley(7), failure: failing(plan.FailCompile, func(c call) bool { return c.x == 7 })}, Options{}, task)
	failed := slices.DeleteFunc(l.trials(task), func(t paramstore.Trial) bool { return t.TimeUS > 0 })
	if r.Trials != 20 || r.Failed != 1 || r.Winner.TimeUS != 103 || len(failed) != 1 || failed[0].Detail != "k.cu(7): error\nmore" {
		t.Fatalf("got %+v with the failures %+v", r, failed)
	}

	s := &script{us: valley(7)}
	r = l.tune(s, Options{Trials: 20, RetryFailed: true}, task)
	l.wins(r, 7)
	if !slices.Equal(s.tried(), []int{7}) || r.New != 0 || r.Failed != 0 {
		t.Errorf("--retry-failed tried %v and gave %+v", s.tried(), r)
	}
}

func TestFailure_EveryConfig(t *testing.T) {
	for _, strategy := range search.Strategies() {
		s := &script{failure: failing(plan.FailCompile, func(call) bool { return true })}
		r := newFixture(t).tune(s, Options{Strategy: strategy, Trials: 500, Cores: 16}, grid(1, 500))
		if all := new(AllFailed); !errors.As(r.Err, &all) || all.Count != 24 || len(s.tries) != 24 || r.Winner != nil {
			t.Errorf("%s: %v after %d tries", strategy, r.Err, len(s.tries))
		}
	}
}

func TestFailure_OnlyTheFirstCorner(t *testing.T) {
	l, s := newFixture(t), &script{us: valley(70), failure: failing(plan.FailRuntime, func(c call) bool { return c.x < 50 })}
	l.wins(l.tune(s, Options{Strategy: "exhaustive"}, grid(1, 100)), 70)
}

func TestFailure_InTheFinals(t *testing.T) {
	l, task := newFixture(t), grid(1, 20)
	s := &script{us: valley(0), failure: failing(plan.FailWrong, func(c call) bool { return c.inFinal && c.x < 7 })}
	l.wins(l.tune(s, Options{}, task), 7)
	if failed := l.stored(task).Failed; failed != 7 {
		t.Errorf("%d failures are stored, want 7", failed)
	}

	s.failure = failing(plan.FailWrong, func(call) bool { return true })
	for _, o := range []Options{{Trials: 20, Retime: true}, {Trials: 20}} {
		if r := l.tune(s, o, task); r.Winner != nil || r.Err == nil {
			t.Errorf("%+v: a winner that has failed is still shown: %+v", o, r)
		}
	}
}

func TestError_EndsOnlyItsProblem(t *testing.T) {
	l, tooLarge := newFixture(t), errors.New("it needs 9 bytes, and 4 are free")
	tasks := []*Task{grid(1, 9), grid(2, 9), grid(3, 9)}
	s := &script{us: valley(4), err: errorIf(tooLarge, func(c call) bool { return c.task == tasks[1] })}
	results := l.tuneOn(s.cards(), Options{Parallel: 2}, tasks...)
	l.wins(results[0], 4)
	l.wins(results[2], 4)
	if !errors.Is(results[1].Err, tooLarge) || len(l.trials(tasks[1])) > 0 || s.released != 3 {
		t.Errorf("got %v, with %d trials stored and %d problems released", results[1].Err, len(l.trials(tasks[1])), s.released)
	}
}

func TestError_IsNotStoredAsFailure(t *testing.T) {
	l, task, once := newFixture(t), grid(1, 20), true
	s := &script{us: valley(4), err: func(c call) error {
		if c.x == 11 || c.x == 4 && once {
			once = once && c.x != 4
			return errors.New("killed")
		}
		return nil
	}}
	r := l.tune(s, Options{}, task)
	l.wins(r, 4)
	if r.Trials != 19 || l.stored(task).Failed != 0 || !noted(r, "left x=11 untried: killed") {
		t.Errorf("got %+v", r)
	}
	s = &script{us: valley(4)}
	if l.tune(s, Options{}, task); !slices.Equal(s.tried(), []int{11}) {
		t.Errorf("the next run tried %v, want the one left", s.tried())
	}
}

func TestError_OfTheStore(t *testing.T) {
	l := newFixture(t)
	s := &script{us: valley(4), err: func(call) error { return os.WriteFile(l.path, []byte("not a store"), 0o644) }}
	if _, err := Run(t.Context(), l.store, s.cards(), []*Task{grid(1, 9)}, Options{Strategy: "auto"}); err == nil {
		t.Error("a run whose trials could not be stored succeeded")
	}
}

func TestSmallSpaces(t *testing.T) {
	l, m := newFixture(t), 0
	for _, strategy := range search.Strategies() {
		for _, size := range []int{0, 1, 2, 7} {
			for _, budget := range []int{1, 1000} {
				m++
				r := l.tune(&script{us: valley(6)}, Options{Strategy: strategy, Trials: budget}, grid(m, size))
				if r.Trials != min(size, budget) || errors.Is(r.Err, ErrEmptySpace) != (size == 0) {
					t.Errorf("%s on %d configs with %d trials: %+v", strategy, size, budget, r)
				} else if size > 0 {
					l.wins(r, r.Trials-1)
				}
			}
		}
	}
}
