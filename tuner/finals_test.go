package tuner

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFinals_CardIsSlowAtFirst(t *testing.T) {
	for _, best := range []int{0, 1, 6, 19} {
		l, task := newFixture(t), grid(1, 60)
		task.Default = nil
		s := &script{us: jitter(func(c call) float64 {
			us := 103 + float64(c.x%7)
			if c.x == best {
				us = 100
			}
			if c.tried < 20 {
				us *= 1.25
			}
			return us
		}, 0.003, 1)}
		l.wins(l.tune(s, Options{Strategy: "exhaustive"}, task), best)
	}
}

func TestFinals_StoresTheRetimedTime(t *testing.T) {
	l := newFixture(t)
	r := l.tune(&script{us: func(c call) float64 {
		if c.x == 8 && !c.inFinal {
			return 50 // a fluke
		}
		return valley(5)(c)
	}}, Options{}, grid(1, 20))
	l.wins(r, 5)
	if w := r.Winner; w.TimeUS != 100 || w.DefaultUS != 115 || w.CublasUS != 300 || w.Card != "A" || w.Trials != 20 {
		t.Errorf("got %+v", w)
	}
}

func TestFinals_Ties(t *testing.T) {
	flat := func(call) float64 { return 100 }
	for seed := range uint64(5) {
		l, task := newFixture(t), grid(1, 40)
		l.wins(l.tune(&script{us: jitter(flat, 0.004, seed)}, Options{}, task), 0)
		l.wins(l.tune(&script{us: jitter(valley(1), 0.004, seed)}, Options{Retime: true, Trials: 40}, grid(2, 40)), 1)
		l.wins(l.tune(&script{us: jitter(flat, 0.004, seed)}, Options{Retime: true, Trials: 40}, grid(2, 40)), 1)
	}
}

// bursts slows a share of the samples by half.
func bursts(us func(call) float64, share float64, seed uint64) func(call) float64 {
	rng := rand.New(rand.NewPCG(seed, 1))
	return func(c call) float64 {
		if rng.Float64() < share {
			return 1.5 * us(c)
		}
		return us(c)
	}
}

func TestFinals_Bursts(t *testing.T) {
	for seed := range uint64(5) {
		l, task := newFixture(t), grid(1, 20)
		clean := l.tune(&script{us: valley(9)}, Options{}, task)
		r := l.tune(&script{us: bursts(valley(9), 0.25, seed)}, Options{Retime: true}, task)
		l.wins(r, 9)
		if w := l.stored(task).Winner; w.Noise > noisyAbove || w.TimeUS != clean.Winner.TimeUS || w.At.Equal(clean.Winner.At) != noted(r, "noisy") {
			t.Errorf("stored %+v with the notes %q", w, r.Notes)
		}
		l.wins(l.tune(&script{us: bursts(valley(9), 0.2, seed)}, Options{}, grid(2, 20)), 9)
	}
}

func TestFinals_BusyCard(t *testing.T) {
	l, task := newFixture(t), grid(1, 20)
	clean := l.tune(&script{us: valley(0)}, Options{Trials: 5}, task).Winner
	r := l.tune(&script{us: valley(13), busy: true}, Options{}, task)
	if diff := cmp.Diff(clean, l.stored(task).Winner); diff != "" || !noted(r, "the stored winner stays") {
		t.Errorf("notes %q, and the winner changed:\n%s", r.Notes, diff)
	}
	for i, trial := range l.trials(task) {
		if trial.Busy != (i >= 5) {
			t.Errorf("trial %d is %+v", i, trial)
		}
	}
	l.wins(l.tune(&script{us: valley(13)}, Options{}, task), 13)

	other := grid(2, 5)
	if r := l.tune(&script{us: valley(2), busy: true}, Options{Trials: 5}, other); !r.Winner.Busy || !noted(r, "tune again") {
		t.Errorf("got %+v", r)
	}
	if r := l.tune(&script{us: valley(2)}, Options{Trials: 5}, other); r.Winner.Busy {
		t.Errorf("an idle card did not time %+v again", r.Winner)
	}
}

func TestFinals_NoiseEndsAtTheCap(t *testing.T) {
	s := &script{us: jitter(func(call) float64 { return 5 }, 0.17, 1)}
	r := newFixture(t).tune(s, Options{}, grid(1, 30))
	if s.batches < maxBatches || s.batches > maxBatches+maxSets || math.Abs(r.Winner.Noise-0.1) > 0.03 || !noted(r, "varies by") {
		t.Errorf("%d batches gave %+v with the notes %q", s.batches, r.Winner, r.Notes)
	}
}

func TestFinals_ClearOrderTakesOneBatch(t *testing.T) {
	s := &script{us: jitter(valley(9), 0.002, 1)}
	if newFixture(t).tune(s, Options{}, grid(1, 30)); s.batches != 1 {
		t.Errorf("%d batches", s.batches)
	}
}

func TestFinals_FasterThanMemory(t *testing.T) {
	for bytes, flagged := range map[float64]bool{0.9e8: false, 1.1e8: true} {
		if r := newFixture(t).tune(&script{us: valley(0), bytes: bytes}, Options{}, grid(1, 2)); noted(r, "more than the card's 1000") != flagged {
			t.Errorf("%g bytes in 100 µs: notes %q", bytes, r.Notes)
		}
	}
}
