package tuner

import (
	"cmp"
	"context"
	"math"
	"time"
)

// worth is what a problem's next batch may save the model. Gains shrink as trials add up, and as
// the search goes stale.
func (p *problem) worth(searchIsOver bool) float64 {
	const beforeAnyFinals = 1e30 // the long check of a faster fallback saves more than they do
	standing := p.published
	if standing.nothingWorks() || standing.Winner == nil && p.run.halfSpent() {
		return math.Inf(1)
	}
	us := standing.BestUS
	calls := float64(max(p.about.Count, 1))
	if w := standing.Winner; w != nil {
		us = cmp.Or(us, w.TimeUS)
		if searchIsOver && w.Provisional() && clearlyBeats(us, w) {
			return beforeAnyFinals * calls * (w.TimeUS - us)
		}
	}
	effort := float64(standing.Trials+2*batchSize) * (1 + standing.Progress)
	return calls * us / (effort * effort)
}

// worthiest picks the next problem under a deadline. Those that may end with no winner come first.
// One that is worth far less than the best runs only if cores would otherwise stand idle.
func (r *run) worthiest(stepping int) *problem {
	var pick *problem
	var pickWorth, mostWorth float64
	searchIsOver := passed(r.searchEnds())
	for _, p := range r.pending {
		worth := p.worth(searchIsOver)
		mostWorth = max(mostWorth, worth)
		if p.stepping {
			continue
		}
		if pick == nil || worth > pickWorth || worth == pickWorth && p.published.New < pick.published.New {
			pick, pickWorth = p, worth
		}
	}
	const farLess = 4
	someHaveNoWinner := math.IsInf(mostWorth, 1)
	coresAreFull := stepping*batchSize >= 2*r.Cores
	if pickWorth < mostWorth/farLess && (someHaveNoWinner || coresAreFull) {
		return nil
	}
	return pick
}

// searchEnds is the deadline, less the time that the finals of all unfinished problems will need.
// The search keeps two thirds of the run in any case.
func (r *run) searchEnds() time.Time {
	if r.Deadline.IsZero() {
		return r.Deadline
	}
	var us float64
	for _, p := range r.pending {
		us += finalsUS(p.published.BestUS)
	}
	reserve := time.Duration(us/float64(max(len(r.cards), 1))) * time.Microsecond
	return r.Deadline.Add(-min(reserve, r.Deadline.Sub(r.began)/3))
}

// halfSpent reports whether a run with a deadline has used half of its time.
func (r *run) halfSpent() bool { return passed(r.began.Add(r.Deadline.Sub(r.began) / 2)) }

// finalsUS estimates how long the finals take for a call of callUS.
func finalsUS(callUS float64) float64 {
	const (
		overheadUS    = 150_000
		leastSampleUS = 2000
		batches       = 2
		timed         = finalistCount + 3 // with the default, the stored winner and cuBLAS
		confirmUS     = 250_000
	)
	return overheadUS + confirmUS + batches*timed*float64(roundsFor(callUS))*max(callUS, leastSampleUS)
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

// until is context.WithDeadline, for a deadline that may be zero.
func until(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, deadline)
}
