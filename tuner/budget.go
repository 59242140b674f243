package tuner

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

// groupIntoSteps tells each problem which others a model runs with it, at one batch size.
func groupIntoSteps(problems []*problem) {
	var parts []rules.Part
	for _, p := range problems {
		known := cmp.Or(p.about.Rules, &rules.Rules{}) // a recording of an unknown kernel has none
		parts = append(parts, rules.Part{Name: p.about.Name, Kernel: p.about.Key.Kernel, Rules: known, Problem: p.about.Values})
		if len(known.Dimensions) > 0 {
			p.batch, _ = expr.Float(p.about.Values[known.Dimensions[0].Name])
		}
	}
	for _, total := range rules.Totals(parts) {
		var step []*problem
		for _, i := range total.Members {
			step = append(step, problems[i])
		}
		for _, p := range step {
			p.sameStep = step
		}
	}
}

// stepUS is a problem's part in the time of its step, as far as that is known.
func (p *problem) stepUS() float64 {
	us := p.published.BestUS
	if w := p.published.Winner; w != nil {
		us = cmp.Or(us, w.TimeUS)
	}
	return us * float64(max(p.about.Count, 1))
}

// worth is what a problem's next batch may gain, for the time that it takes. A user feels each batch
// size's own speed, so a gain counts as a share of its step. Gains shrink as trials add up, and as the search goes stale.
func (p *problem) worth(searchIsOver bool) float64 {
	const (
		beforeAnyFinals = 1e30 // the long check of a faster fallback saves more than they do
		trialUS         = 4000 // besides its launches
		trialLaunches   = 6
	)
	standing := p.published
	if standing.nothingWorks() || p.holdsOthersUp() || standing.Winner == nil && (searchIsOver || p.wantsEarlyFallback()) {
		return math.Inf(1)
	}
	total := 0.0
	for _, q := range p.sameStep {
		total += q.stepUS()
	}
	share := p.stepUS() / total
	if w := standing.Winner; searchIsOver && w.Provisional() && standing.BestUS > 0 && clearlyBeats(standing.BestUS, w) {
		return beforeAnyFinals * share * (w.TimeUS/standing.BestUS - 1)
	}
	effort := float64(standing.Trials+2*batchSize) * (1 + standing.Progress)
	return share / (effort * effort) / math.Sqrt(trialUS+trialLaunches*standing.BestUS)
}

// worthiest picks the next problem under a deadline. Those that may end with no winner come first.
// One that is worth far less than the best runs only if cores would otherwise stand idle.
func (r *run) worthiest(stepping int) *problem {
	var pick *problem
	var pickWorth, mostWorth float64
	searchIsOver := passed(r.searchEnds())
	for _, p := range r.pending {
		if p.waitsForItsElder() {
			continue
		}
		worth := p.worth(searchIsOver)
		mostWorth = max(mostWorth, worth)
		if p.stepping {
			continue
		}
		// Among equals, decoding comes before prefill.
		if pick == nil || cmp.Or(cmp.Compare(worth, pickWorth), pick.published.New-p.published.New, cmp.Compare(pick.batch, p.batch)) > 0 {
			pick, pickWorth = p, worth
		}
	}
	const farLess = 4
	// Finals would keep a long check waiting for the card. A search only fills the time that others spend compiling.
	someHaveNoWinner := math.IsInf(mostWorth, 1) && (searchIsOver || pick != nil && pick.Task.Predict == nil)
	coresAreFull := stepping*batchSize >= 2*r.Cores
	if pickWorth < mostWorth/farLess && (someHaveNoWinner || coresAreFull) {
		return nil
	}
	return pick
}

// searchEnds is the deadline, less the time that all unfinished problems will need for their long checks
// and their finals. The finals get a third of the run at most, checks included, unless the checks alone need more.
func (r *run) searchEnds() time.Time {
	if r.Deadline.IsZero() || passed(r.endOfSearch) {
		return r.endOfSearch
	}
	var checksUS, allUS float64
	for _, p := range r.pending {
		checksUS += checkUS(p.published.BestUS)
		allUS += checkUS(p.published.BestUS) + finalsUS(p.published.BestUS)
	}
	perCard := func(us float64) time.Duration {
		return time.Duration(us/float64(max(len(r.cards), 1))) * time.Microsecond
	}
	budget := r.Deadline.Sub(r.began)
	r.endOfSearch = r.Deadline.Add(-max(min(perCard(allUS), budget/3), min(perCard(checksUS), budget*3/4)))
	return r.endOfSearch
}

// halfSpent reports whether a run with a deadline has used half of its time.
func (r *run) halfSpent() bool {
	return !r.Deadline.IsZero() && passed(r.began.Add(r.Deadline.Sub(r.began)/2))
}

// checkUS estimates, on the safe side, how long the long check takes for a call of callUS.
func checkUS(callUS float64) float64 {
	const (
		launches   = 1000
		longestUS  = 250_000
		compareUS  = 40
		overheadUS = 25_000
	)
	return overheadUS + 4*callUS + min(launches*(compareUS+1.5*callUS), longestUS)
}

// finalsUS estimates how long the finals' rounds take for a call of callUS.
func finalsUS(callUS float64) float64 {
	const (
		overheadUS    = 150_000
		leastSampleUS = 2000
		batches       = 2
		timed         = finalistCount + 3 // with the default, the stored winner and cuBLAS
	)
	return overheadUS + batches*timed*float64(roundsFor(callUS))*max(callUS, leastSampleUS)
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

// until is context.WithDeadline, for a deadline that may be zero.
func until(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, deadline)
}
