package tuner

import (
	"math"
	"time"
)

// worth is what a problem's next batch may save the model. Gains shrink as trials add up, and as
// the search goes stale.
func (p *problem) worth() float64 {
	if p.shown.Winner == nil {
		return math.Inf(1)
	}
	us := p.shown.BestUS
	if us == 0 {
		us = p.shown.Winner.TimeUS
	}
	effort := float64(p.shown.Trials+2*batchSize) * (1 + p.shown.Progress)
	return float64(p.weight()) * us / (effort * effort)
}

func (p *problem) weight() int64 { return max(p.about.Count, 1) }

// worthiest picks the next problem under a deadline. Those with no winner come before all others.
// One that is worth far less than the best runs only if cores would otherwise stand idle.
func (r *run) worthiest(out int) *problem {
	var pick *problem
	var picked, most float64
	for _, p := range r.pending {
		worth := p.worth()
		if most = max(most, worth); !p.out && (pick == nil || worth > picked || worth == picked && p.shown.New < pick.shown.New) {
			pick, picked = p, worth
		}
	}
	const farLess = 4
	if picked < most/farLess && (math.IsInf(most, 1) || out*batchSize >= 2*r.Cores) {
		return nil
	}
	return pick
}

// searchEnds is the deadline, less the time that the finals of all unfinished problems will need.
func (r *run) searchEnds() time.Time {
	if r.Deadline.IsZero() {
		return r.Deadline
	}
	const sampleUS, overheadUS = 2000, 150_000
	var us float64
	for _, p := range r.pending {
		us += overheadUS + 2*(finalists+3)*float64(roundsFor(p.shown.BestUS))*max(p.shown.BestUS, sampleUS)
	}
	reserve := time.Duration(us/float64(max(len(r.cards), 1))) * time.Microsecond
	return r.Deadline.Add(-min(reserve, r.Deadline.Sub(r.began)/3))
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }
