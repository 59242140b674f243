package tuner

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuna-autotuner/tuna/paramstore"
)

// wrongNowAndThen fails the long check of the configs that `when` picks.
func wrongNowAndThen(when func(call) bool) func(call) (Reading, error) {
	return func(c call) (Reading, error) { return failing(FailWrong, when)(c), nil }
}

func TestFinals_TheNextFastestReplaceThoseThatFail(t *testing.T) {
	l, task := newFixture(t), grid(1, 30)
	// The default is slow and right, so the finals are never empty. The twelve fastest are wrong.
	s := &script{us: valley(29), failure: failing(FailWrong, func(c call) bool { return c.inFinal && c.x >= 18 })}
	r := l.tune(s, Options{Strategy: "exhaustive"}, task)
	l.wins(r, 17)
	if r.Failed != 12 || r.BestUS != r.Winner.TimeUS {
		t.Errorf("got %+v", r)
	}
}

func TestConfirm_AFailureIsStoredAndTheNextWins(t *testing.T) {
	l, task := newFixture(t), grid(1, 30)
	s := &script{us: valley(29), confirm: wrongNowAndThen(func(c call) bool { return c.x >= 22 })}
	l.wins(l.tune(s, Options{Strategy: "exhaustive"}, task), 21)
	for _, trial := range l.trials(task) {
		if (trial.Failure == FailWrong) != (trial.Config["x"].(int64) >= 22) {
			t.Errorf("stored %+v", trial)
		}
	}
}

func TestConfirm_NothingPasses(t *testing.T) {
	l, task := newFixture(t), grid(1, 8)
	l.wins(l.tune(&script{us: valley(3)}, Options{}, task), 3)
	r := l.tune(&script{us: valley(3), confirm: wrongNowAndThen(func(call) bool { return true })}, Options{Retime: true}, task)
	if r.Winner != nil || l.stored(task).Winner != nil || !errors.As(r.Err, new(*AllFailed)) {
		t.Errorf("shown %+v and stored %+v", r, l.stored(task).Winner)
	}
}

func TestConfirm_AMergedWinnerWithNoTrialFails(t *testing.T) {
	l, task := newFixture(t), grid(1, 20)
	l.tune(&script{us: valley(0)}, Options{Strategy: "exhaustive", Trials: 3}, task)
	merged := &paramstore.Winner{Config: Values{"x": int64(15)}, Build: task.About.Build, TimeUS: 1, Trials: 99}
	if err := l.store.Commit(paramstore.Update{Problem: task.About, Winner: merged}); err != nil {
		t.Fatal(err)
	}
	s := &script{us: valley(15), confirm: wrongNowAndThen(func(c call) bool { return c.x == 15 })}
	l.wins(l.tune(s, Options{Trials: 3}, task), 2)
	if l.stored(task).Failed != 1 {
		t.Error("the failure is not stored, so a merge could bring the winner back")
	}
}

func TestConfirm_OutOfTime(t *testing.T) {
	late := &script{us: valley(5), confirm: func(call) (Reading, error) { return Reading{}, context.DeadlineExceeded }}
	l, task := newFixture(t), grid(1, 20)
	r := l.tune(late, Options{}, task)
	if r.Winner != nil || l.stored(task).Winner != nil || !errors.Is(r.Err, ErrOutOfTime) {
		t.Errorf("a config wins without its long check: %+v", r)
	}

	l.wins(l.tune(&script{us: valley(5), confirm: wrongNowAndThen(func(c call) bool { return c.x >= 5 })}, Options{}, task), 4)
	late.us = valley(1)
	l.wins(l.tune(late, Options{Retime: true}, task), 4)
}

func TestConfirm_AnErrorGivesNoWinner(t *testing.T) {
	l, task, lost := newFixture(t), grid(1, 8), errors.New("the card is lost")
	r := l.tune(&script{us: valley(3), confirm: func(call) (Reading, error) { return Reading{}, lost }}, Options{}, task)
	if stored := l.stored(task); !errors.Is(r.Err, lost) || stored.Winner != nil || stored.Failed > 0 {
		t.Errorf("got %v, and stored %+v", r.Err, stored)
	}
}

// Whatever the budget, the winner has passed the long check, and all but the shortest budgets have one.
func TestConfirm_NoDeadlineLetsAnUncheckedConfigWin(t *testing.T) {
	provisional := 0
	for budget := 100 * time.Millisecond; budget < 5*time.Second; budget += budget / 4 {
		synctest.Test(t, func(t *testing.T) {
			passed := map[int]bool{}
			s := &script{us: valley(29), takes: func(call) time.Duration { return 10 * time.Millisecond }}
			s.confirm = func(c call) (Reading, error) {
				time.Sleep(20 * time.Millisecond)
				passed[c.x] = c.x < 28
				return wrongNowAndThen(func(c call) bool { return c.x >= 28 })(c)
			}
			l, task := newFixture(t), grid(1, 30)
			r := l.tune(s, Options{Deadline: time.Now().Add(budget)}, task)
			w := l.stored(task).Winner
			if w == nil || w.Unchecked() || !passed[int(w.Config["x"].(int64))] {
				t.Fatalf("after %v the winner is %+v (%v), and these passed: %v", budget, w, r.Err, passed)
			}
			if w.Provisional() {
				provisional++
			}
		})
	}
	if provisional == 0 {
		t.Error("no budget was too short for the finals")
	}
}

func TestConfirm_AnAmpleBudgetPaysForOneCheck(t *testing.T) {
	checks := 0
	s := &script{us: valley(5), confirm: func(call) (Reading, error) { checks++; return Reading{}, nil }}
	l := newFixture(t)
	l.wins(l.tune(s, Options{Deadline: time.Now().Add(time.Hour)}, grid(1, 30)), 5)
	if checks != 1 {
		t.Errorf("it made %d long checks", checks)
	}
}

func TestConfirm_ACheckThatCannotEndInTimeIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checks := 0
		s := &script{us: valley(199), takes: func(call) time.Duration { return 10 * time.Millisecond }}
		s.confirm = func(call) (Reading, error) {
			if checks++; checks > 1 {
				return Reading{}, context.DeadlineExceeded
			}
			return Reading{}, nil
		}
		r := newFixture(t).tune(s, Options{Strategy: "exhaustive", Deadline: time.Now().Add(time.Second)}, grid(1, 200))
		if r.Err != nil || r.Winner == nil || checks < 2 {
			t.Errorf("after %d checks it gives %+v", checks, r)
		}
	})
}
