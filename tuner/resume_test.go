package tuner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/paramstore"
)

func noted(r Result, text string) bool { return strings.Contains(strings.Join(r.Notes, "\n"), text) }

func TestResume_RepeatsNoTrial(t *testing.T) {
	l, s, task := newFixture(t), &script{us: valley(17)}, grid(1, 30)
	for stop := 3; stop < 30; stop += 5 {
		ctx, cancel := context.WithCancel(t.Context())
		s.err = func(c call) error {
			if c.tried == stop {
				cancel()
			}
			return ctx.Err()
		}
		results, err := Run(ctx, l.store, s.cards(), []*Task{task}, Options{Strategy: "auto", Trials: 30})
		cancel()
		if stored := l.stored(task); !errors.Is(err, context.Canceled) || results[0].Trials != stop || stored.Trials != stop || stored.Failed > 0 {
			t.Fatalf("stopped at %d: %v, with %d trials shown and %+v stored", stop, err, results[0].Trials, stored)
		}
	}
	s.err = nil
	l.wins(l.tune(s, Options{Trials: 30}, task), 17)
	if tried := s.tried(); len(tried) != 30 || len(slices.Compact(slices.Sorted(slices.Values(tried)))) != 30 {
		t.Errorf("tried %v, want each config once", tried)
	}
}

func TestResume_FinishedProblemNeedsNoCard(t *testing.T) {
	for _, trials := range []int{0, 40} {
		l, task := newFixture(t), grid(1, 300)
		first := l.tune(&script{us: valley(7)}, Options{Trials: trials}, task)
		s := &script{us: valley(7)}
		again := l.tune(s, Options{Trials: trials}, task)
		if len(s.tries)+s.batches > 0 || again.New != 0 || again.Trials != first.Trials || again.Trials == 300 || !again.Winner.At.Equal(first.Winner.At) {
			t.Errorf("--trials %d: %d tries and %d batches gave %+v after %+v", trials, len(s.tries), s.batches, again, first)
		}
		if r := l.tune(s, Options{Trials: trials, Retime: true}, task); len(s.tries) > 0 || !r.Winner.At.After(first.Winner.At) {
			t.Errorf("--retime made %d tries and left %+v", len(s.tries), r.Winner)
		}
	}
}

func TestResume_NewBuild(t *testing.T) {
	for why, build := range map[string]paramstore.Build{"source": {Source: "two", NVRTC: "12.9"}, "NVRTC was 12.9": {Source: "one", NVRTC: "13.0"}} {
		l, task := newFixture(t), grid(1, 20)
		l.wins(l.tune(&script{us: valley(13)}, Options{}, task), 13)
		task.About.Build = build

		r := l.tune(&script{err: func(call) error { return errors.New("no card") }}, Options{}, task)
		if r.Winner != nil || !l.stored(task).Stale() {
			t.Errorf("%s: shown %+v and stored %+v, want only a stale winner in the store", why, r.Winner, l.stored(task))
		}
		s := &script{us: valley(5)}
		r = l.tune(s, Options{}, task)
		l.wins(r, 5)
		if r.New != 20 || s.tried()[0] != 13 || !noted(r, why) || l.stored(task).Stale() {
			t.Errorf("%s: tried %v with notes %q", why, s.tried(), r.Notes)
		}
	}
}

func TestResume_NewValues(t *testing.T) {
	l, s := newFixture(t), &script{us: valley(4)}
	l.tune(&script{us: valley(4)}, Options{}, grid(1, 4, 4))
	l.wins(l.tune(s, Options{}, grid(1, 5, 4)), 4)
	if !slices.Equal(s.tried(), []int{4, 4, 4, 4}) {
		t.Errorf("tried %v, want only the four new configs", s.tried())
	}
}

func TestResume_WinnerIsNoLongerLegal(t *testing.T) {
	l := newFixture(t)
	l.wins(l.tune(&script{us: valley(9)}, Options{Trials: 10}, grid(1, 10)), 9)
	l.wins(l.tune(&script{us: valley(9)}, Options{Trials: 10}, grid(1, 6)), 5)
}

func TestRestriction(t *testing.T) {
	l, s := newFixture(t), &script{us: valley(9)}
	l.wins(l.tune(s, Options{}, grid(1, 10)), 9)
	r := l.tune(s, Options{}, below(grid(1, 10), 4))
	if r.Winner.Config["x"] != int64(3) || l.stored(r.Task).Winner.Config["x"] != int64(9) || !noted(r, "keeps its winner") {
		t.Errorf("shown %+v and stored %+v, want x=3 and x=9", r.Winner, l.stored(r.Task).Winner)
	}
}

func TestRestriction_Lifted(t *testing.T) {
	l, s := newFixture(t), &script{us: valley(9)}
	s.err = errorIf(errors.New("lost"), func(c call) bool { return c.inFinal })
	l.tune(s, Options{Trials: 10}, grid(1, 10))
	s.err = nil
	l.wins(l.tune(s, Options{Trials: 10}, below(grid(1, 10), 4)), 3)
	l.wins(l.tune(s, Options{Trials: 10}, grid(1, 10)), 9)
}
