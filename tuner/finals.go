package tuner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/stats"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// finals times the best configs again, together, and saves the winner with that time: the least
// of many screenings is biased low.
func (p *problem) finals(ctx context.Context) error {
	if p.decided() && (!p.Winner.Busy || p.card.Busy()) {
		return nil
	}
	r := &race{problem: p, entered: map[string]*runner{}, drift: map[int]float64{}}
	if r.shortlist(); len(r.runners) == 0 && p.Winner == nil {
		return nil
	}
	var holder, standard *runner
	if p.held != nil {
		holder = r.enter(p.held.Config, true)
	}
	if d := p.Task.Default; d != nil && p.Task.Legal(d) {
		standard = r.enter(d, true)
	}

	// Under a deadline, half of what is left is kept for the first heats of other problems.
	timed, cancel := until(ctx, p.run.Deadline)
	defer cancel()
	lastHeat := p.run.Deadline
	if !lastHeat.IsZero() {
		lastHeat = lastHeat.Add(-time.Until(lastHeat) / 2)
	}
	err := timed.Err()
	if err == nil {
		err = r.run(timed, lastHeat)
	}
	switch {
	case ctx.Err() != nil || err != nil && !errors.Is(err, context.DeadlineExceeded):
		return err
	case r.leader() != nil:
		r.crown(holder, standard)
	case err == nil:
		p.Winner = nil // even the stored one has failed
	default:
		p.standIn()
		p.note("the time ran out before the final re-timing; tune again to finish")
	}
	return nil
}

// crown picks the winner. A tie goes to the stored winner, and then to the default config.
func (r *race) crown(holder, standard *runner) {
	ran := func(c *runner) bool { return slices.Contains(r.runners, c) }
	if !ran(holder) || !retimed(r.held) {
		holder = nil
	}
	leader := r.leader()
	pick := leader
	for _, c := range []*runner{standard, holder} {
		if ran(c) && c.allowed && ties(c.samples, leader.samples) {
			pick = c
		}
	}
	w := &paramstore.Winner{
		Config: pick.config, Build: r.about.Build, TimeUS: stats.Median(pick.samples), Noise: stats.Noise(pick.samples), RelError: pick.relError,
		CublasUS: stats.Median(r.cublas), Card: r.card.UUID, Driver: r.card.Driver, Busy: r.busy, At: time.Now().UTC(), Trials: r.considered(),
	}
	if ran(standard) {
		w.DefaultUS = stats.Median(standard.samples)
	}
	r.Winner = w
	heldClean := holder != nil && !r.held.Busy && r.held.Noise <= noisyAbove
	switch {
	case holder != nil && !holder.allowed && (w.Busy || ties(holder.samples, pick.samples)):
		r.note("the store keeps its winner, which the restriction rules out: %v", r.held.Config)
		r.save(nil)
	case holder != nil && !r.held.Busy && w.Busy:
		r.note("the card was busy during the final re-timing, so the stored winner stays")
		r.Winner = r.held
	case heldClean && w.Noise > noisyAbove && pick == holder:
		r.note("the final re-timing was noisy (%.0f%%), so the stored winner keeps its time", 100*w.Noise)
		kept := *r.held
		kept.Trials = w.Trials
		r.Winner, r.held = &kept, &kept
		r.save(&kept)
	default:
		r.held = w
		r.save(w)
	}
	r.doubt(r.Winner)
}

// doubt notes what is suspect about a winner's time.
func (p *problem) doubt(w *paramstore.Winner) {
	if w.Busy {
		p.note("timed while another process used the card; tune again when it is idle")
	}
	if w.Noise > noisyAbove {
		p.note("the winner's time varies by %.0f%% between samples", 100*w.Noise)
	}
	if rate, peak := p.Bytes/w.TimeUS/1e3, p.about.GPU.PeakGBs; peak > 0 && rate > peak {
		p.note("%.1f µs implies %.0f GB/s, more than the card's %.0f: the data came from a cache, or the kernel skips work", w.TimeUS, rate, peak)
	}
}

// retimed reports whether a winner went through finals. A stand-in has no date and no count.
func retimed(w *paramstore.Winner) bool { return w.Trials > 0 || !w.At.IsZero() }

// standIn makes the fastest screening the winner, for as long as there is none from a final.
func (p *problem) standIn() {
	places := p.eligible()
	if len(places) == 0 || p.Winner != nil && retimed(p.Winner) {
		return
	}
	if here := slices.DeleteFunc(slices.Clone(places), func(i int) bool { return p.trials[i].Card != p.card.UUID }); len(here) > 0 {
		places = here
	}
	t := p.trials[slices.MinFunc(places, func(a, b int) int { return cmp.Compare(p.trials[a].TimeUS, p.trials[b].TimeUS) })]
	p.Winner = &paramstore.Winner{Config: t.Config, Build: p.about.Build, TimeUS: t.TimeUS, RelError: t.RelError, Card: t.Card, Driver: p.card.Driver, Busy: t.Busy}
	if p.held == nil || !retimed(p.held) {
		p.held = p.Winner
		p.save(p.Winner)
	}
}
