package tuner

import (
	"context"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// run is the scheduler. It hands a problem to a goroutine for one step at a time, so no problem
// waits for another's slowest compile. Of a problem that is taking a step, it reads only `published`.
type run struct {
	Options
	began   time.Time
	cards   []Card
	load    map[*Card]int // unfinished problems
	journal *journal
	known   []*neighbour // every problem of the store and of this run
	pending []*problem

	endOfSearch  time.Time // as last estimated; once it has passed, it stays
	problemCount int       // that were pending at the start
}

// problemsOf returns each task's problem. Tasks with one key share one.
func (r *run) problemsOf(tasks []*Task, stored []paramstore.Problem) []*problem {
	byKey := map[parammap.Key]*neighbour{}
	add := func(n *neighbour) {
		r.known = append(r.known, n)
		byKey[n.about.Key] = n
	}
	for i := range stored {
		add(&neighbour{about: &stored[i], stored: stored[i]})
	}
	var problems []*problem
	for _, t := range tasks {
		if byKey[t.About.Key] == nil {
			add(&neighbour{about: &t.About})
		}
		n := byKey[t.About.Key]
		if n.live == nil {
			n.live = newProblem(r, t, n.stored)
		} else {
			n.live.about.Count += t.About.Count
			n.live.about.Uses = slices.Concat(n.live.about.Uses, t.About.Uses)
		}
		problems = append(problems, n.live)
	}
	return problems
}

// start publishes the problems that are done already, and queues the rest.
func (r *run) start(problems []*problem) {
	seen := map[*problem]bool{}
	problems = slices.DeleteFunc(slices.Clone(problems), func(p *problem) bool {
		repeated := seen[p]
		seen[p] = true
		return repeated
	})
	groupIntoSteps(problems)
	for _, p := range problems {
		if p.finishIfDone() {
			r.publish(p)
			continue
		}
		if r.Deadline.IsZero() {
			p.wave = 1 + len(r.pending)/r.Parallel
		}
		r.pending = append(r.pending, p)
	}
	r.problemCount = len(r.pending)
	findElders(r.pending)
}

// schedule keeps up to Parallel problems stepping, until all are done or ctx ends.
func (r *run) schedule(ctx context.Context) {
	stepped := make(chan *problem)
	stepping := 0
	for {
		for stepping < r.Parallel && ctx.Err() == nil {
			p := r.next(stepping)
			if p == nil {
				break
			}
			r.startStep(ctx, p, stepped)
			stepping++
		}
		if stepping == 0 {
			return
		}
		r.endStep(<-stepped)
		stepping--
	}
}

func (r *run) startStep(ctx context.Context, p *problem, stepped chan<- *problem) {
	r.assignCard(p)
	// These read other problems, which only the scheduler may do.
	transfer := r.transferFor(p)
	searchEnds := r.searchEnds()
	p.cores = r.shareOfCores()
	p.queueLength = r.queueLength()
	p.stepping = true
	go func() {
		p.step(ctx, transfer, searchEnds)
		stepped <- p
	}()
}

func (r *run) endStep(p *problem) {
	p.stepping = false
	if p.Done {
		r.pending = slices.DeleteFunc(r.pending, func(q *problem) bool { return q == p })
		r.load[p.card]--
	}
	r.publish(p)
}

func (r *run) publish(p *problem) {
	p.published = p.Result
	if r.Observe != nil {
		r.Observe(p.published)
	}
}

// next returns the problem to take a step, or nil if the rest must wait for those that are stepping.
func (r *run) next(stepping int) *problem {
	if !r.Deadline.IsZero() {
		return r.worthiest(stepping)
	}
	// Two waves at most are open, which bounds the memory that their test data takes on the card.
	for _, p := range r.pending[:min(len(r.pending), 2*r.Parallel)] {
		if !p.stepping && r.ready(p) {
			return p
		}
	}
	return nil
}

// assignCard keeps a problem on one card for the whole run: the least loaded of its kind, and among
// equals the one that has timed it before.
func (r *run) assignCard(p *problem) {
	if p.card != nil {
		return
	}
	for i := range r.cards {
		c := &r.cards[i]
		if c.GPU.Name != p.about.GPU.Name || c.GPU.SMs != p.about.GPU.SMs {
			continue
		}
		timedBefore := p.stored.Best != nil && p.stored.Best.Card == c.UUID
		if p.card == nil || r.load[c] < r.load[p.card] || r.load[c] == r.load[p.card] && timedBefore {
			p.card = c
		}
	}
	r.load[p.card]++
	if p.card == nil {
		p.Err = printable.Errorf("no card is a %s", p.about.GPU.Name)
	}
}
