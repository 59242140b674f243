package tuner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// run is the scheduler. It lends a problem to a goroutine for one step at a time, so no problem
// waits for another's slowest compile. Of a problem that is out, it reads only `shown`.
type run struct {
	Options
	began   time.Time
	cards   []Card
	load    map[*Card]int // unfinished problems
	journal *journal
	known   []*neighbour // every problem of the store and of this run
	pending []*problem
}

// enrol returns each task's problem.
func (r *run) enrol(tasks []*Task, stored []paramstore.Problem) []*problem {
	byKey := map[parammap.Key]*neighbour{}
	for i := range stored {
		n := &neighbour{about: &stored[i], stored: stored[i]}
		r.known, byKey[n.about.Key] = append(r.known, n), n
	}
	var problems, distinct []*problem
	for _, t := range tasks {
		n := byKey[t.About.Key]
		if n == nil {
			n = &neighbour{about: &t.About}
			r.known, byKey[t.About.Key] = append(r.known, n), n
		}
		if n.live == nil {
			n.live = newProblem(r, t, n.stored)
			distinct = append(distinct, n.live)
		} else {
			n.live.about.Count += t.About.Count
		}
		problems = append(problems, n.live)
	}
	for _, p := range distinct {
		if p.alreadyDone() {
			r.publish(p)
			continue
		}
		if r.Deadline.IsZero() {
			p.wave = 1 + len(r.pending)/r.Parallel
		}
		r.pending = append(r.pending, p)
	}
	return problems
}

func (r *run) schedule(ctx context.Context) {
	back := make(chan *problem)
	for out := 0; ; out-- {
		for ; out < r.Parallel && ctx.Err() == nil; out++ {
			p := r.next(out)
			if p == nil {
				break
			}
			r.assign(p)
			lesson, searchEnds := r.lesson(p), r.searchEnds()
			p.out = true
			go func() {
				p.step(ctx, lesson, searchEnds)
				back <- p
			}()
		}
		if out == 0 {
			return
		}
		p := <-back
		if p.out = false; p.Done {
			r.pending = slices.DeleteFunc(r.pending, func(q *problem) bool { return q == p })
			r.load[p.card]--
		}
		r.publish(p)
	}
}

func (r *run) publish(p *problem) {
	if p.shown = p.Result; r.Observe != nil {
		r.Observe(p.shown)
	}
}

// next returns the problem to take a step, or nil if the rest must wait for those that are out.
func (r *run) next(out int) *problem {
	if !r.Deadline.IsZero() {
		return r.worthiest(out)
	}
	for _, p := range r.pending[:min(len(r.pending), 2*r.Parallel)] {
		if !p.out && r.ready(p) {
			return p
		}
	}
	return nil
}

// assign keeps a problem on one card for the whole run: the least loaded of its kind, and among
// equals the one that has timed it before.
func (r *run) assign(p *problem) {
	if p.card != nil {
		return
	}
	for i := range r.cards {
		c := &r.cards[i]
		if c.GPU.Name != p.about.GPU.Name || c.GPU.SMs != p.about.GPU.SMs {
			continue
		}
		if p.card == nil || r.load[c] < r.load[p.card] || r.load[c] == r.load[p.card] && p.stored.Best != nil && p.stored.Best.Card == c.UUID {
			p.card = c
		}
	}
	if r.load[p.card]++; p.card == nil {
		p.Err = fmt.Errorf("no card is a %s", p.about.GPU.Name)
	}
}
