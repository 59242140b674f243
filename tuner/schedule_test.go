package tuner

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// needle has no slope to follow: only one config in its space is fast.
func needle(c call) float64 {
	if c.config.String() == "x=11 y=3 z=7" {
		return 50
	}
	return 100
}

func bowl(c call) (us float64) {
	for i, name := range []string{"x", "y", "z"} {
		off := float64(c.config[name].(int64) - 3*int64(i) - c.task.About.Values["m"].(int64)%3)
		us += 30 + off*off*float64(i+1)
	}
	return us
}

func TestDeadline_SlowKernel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const launch = 300 * time.Millisecond
		l, task, began := newFixture(t), grid(1, 50), time.Now()
		s := &script{us: func(call) float64 { return 300_000 }, takes: func(call) time.Duration { return launch }}
		r := l.tune(s, Options{Deadline: began.Add(time.Second)}, task)
		l.wins(r, 0)
		if took := time.Since(began); took > time.Second+launch || !noted(r, "before the final re-timing") {
			t.Errorf("took %v, with the notes %q", took, r.Notes)
		}
		if r = l.tune(s, Options{Trials: r.Trials}, task); r.New > 0 || r.Winner.At.IsZero() {
			t.Errorf("the next run did not finish the finals: %+v", r)
		}
		if r = l.tune(s, Options{Deadline: time.Now().Add(launch)}, grid(2, 50)); !errors.Is(r.Err, ErrOutOfTime) {
			t.Errorf("got %v with no time for one trial", r.Err)
		}
	})
}

func TestDeadline_IsSharedByWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newFixture(t), time.Now()
		tasks := []*Task{grid(1, 16, 16, 16), grid(2, 16, 16, 16), grid(3, 16, 16, 16)}
		tasks[2].About.Count = 16
		s := &script{us: bowl, takes: func(c call) time.Duration {
			if c.inFinal {
				return 2 * time.Millisecond
			}
			return 10 * time.Millisecond
		}}
		results := l.tuneOn(s.cards(), Options{Deadline: began.Add(6 * time.Second), Trials: 1000, Parallel: 1}, tasks...)
		for i, r := range results {
			if s.tries[i].task != tasks[i] || r.Err != nil || r.Winner.At.IsZero() {
				t.Errorf("problem %d was not served first, or had no finals: %+v", i, r)
			}
		}
		light := (results[0].Trials + results[1].Trials) / 2 // either may get the odd batch
		if took := time.Since(began); took > 6*time.Second || took < 4*time.Second || results[2].Trials < 3*light {
			t.Errorf("%v went on %d, %d and %d trials", took, results[0].Trials, results[1].Trials, results[2].Trials)
		}
	})
}

func TestSeed_RepeatsWhateverFinishesFirst(t *testing.T) {
	search := func(seed, delays uint64) (tried [][]string) {
		synctest.Test(t, func(t *testing.T) {
			l, rng := newFixture(t), rand.New(rand.NewPCG(delays, 0))
			var tasks []*Task
			pace := map[*Task]time.Duration{}
			for m := range 5 {
				tasks = append(tasks, grid(m+1, 16, 16, 16))
				pace[tasks[m]] = time.Duration(1+rng.IntN(500)) * time.Microsecond
			}
			s := &script{us: bowl, takes: func(c call) time.Duration { return pace[c.task] }}
			for _, r := range l.tuneOn(s.cards(), Options{Seed: seed, Trials: 44, Parallel: 3}, tasks...) {
				var configs []string
				for _, trial := range l.trials(r.Task) {
					configs = append(configs, trial.Config.String())
				}
				tried = append(tried, configs)
			}
		})
		return tried
	}
	first := search(1, 1)
	if diff := cmp.Diff(first, search(1, 2)); diff != "" {
		t.Error(diff)
	}
	if cmp.Equal(first, search(2, 1)) {
		t.Error("another seed gave the same search")
	}
}

func TestTransfer(t *testing.T) {
	l, neighbour := newFixture(t), grid(1, 16, 16, 16)
	neighbour.Default["x"], neighbour.Default["y"], neighbour.Default["z"] = int64(11), int64(3), int64(7)
	s := &script{us: needle}
	results := l.tuneOn(s.cards(), Options{Trials: 4}, neighbour, grid(2, 16, 16, 16))
	l.wins(results[1], 11)
	l.wins(l.tune(s, Options{Trials: 2}, grid(3, 16, 16, 16)), 11)

	replayed := grid(4, 16, 16, 16)
	replayed.About.Key.Replayed = true
	l.wins(l.tune(s, Options{Trials: 4}, replayed), 0)
}

func TestSameProblemTwice(t *testing.T) {
	l, s := newFixture(t), &script{us: valley(3)}
	results := l.tuneOn(s.cards(), Options{Parallel: 2}, grid(1, 8), grid(1, 8))
	l.wins(results[1], 3)
	if len(s.tries) != 8 || results[0].New != 8 || results[1].New != 0 || l.stored(results[0].Task).Count != 2 {
		t.Errorf("%d tries gave %+v", len(s.tries), results)
	}
}

func TestCards(t *testing.T) {
	other := testGPU
	other.Name = "Other"
	scripts := []*script{{us: valley(3)}, {us: valley(3)}, {us: valley(6)}}
	cards := []Card{{scripts[0], testGPU, "A", ""}, {scripts[1], testGPU, "B", ""}, {scripts[2], other, "C", ""}}
	var tasks []*Task
	for m := range 4 {
		unlike := grid(m, 10)
		unlike.About.GPU, unlike.About.Key = other, parammap.NewKey(other, "k", unlike.About.Values, false)
		tasks = append(tasks, grid(m, 10), unlike)
	}
	l := newFixture(t)
	for i, r := range l.tuneOn(cards, Options{Parallel: 8}, tasks...) {
		l.wins(r, 3+3*(i%2))
		for _, trial := range l.trials(r.Task) {
			if trial.Card != r.Winner.Card {
				t.Fatalf("problem %d ran on %s and %s", i, trial.Card, r.Winner.Card)
			}
		}
	}
	if shares := []int{len(scripts[0].tries), len(scripts[1].tries), len(scripts[2].tries)}; !slices.Equal(shares, []int{20, 20, 40}) {
		t.Errorf("the cards made %v trials", shares)
	}
}

func TestCards_ResumeOnAFasterOne(t *testing.T) {
	l, task := newFixture(t), grid(1, 40)
	slow := &script{us: func(c call) float64 { return 3 * valley(4)(c) }, err: errorIf(errors.New("lost"), func(c call) bool { return c.inFinal })}
	l.tune(slow, Options{Strategy: "exhaustive", Trials: 10}, task)
	fast := &script{us: valley(4)}
	r := l.tuneOn([]Card{{fast, testGPU, "B", ""}}, Options{}, task)[0]
	if l.wins(r, 4); r.Winner.TimeUS != 100 || r.Winner.Card != "B" {
		t.Errorf("got %+v", r.Winner)
	}
}
