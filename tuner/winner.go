package tuner

import (
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/stats"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// defending returns the stored winner's finalist, if it has finished these finals and won earlier ones.
func (f *finals) defending() *finalist {
	if f.finished(f.stored) && !f.storedWinner.Provisional() {
		return f.stored
	}
	return nil
}

// pick returns the finalist that wins. A tie goes to the stored winner, and then to the default config.
func (f *finals) pick() *finalist {
	leader := f.leader()
	for _, c := range []*finalist{f.defending(), f.byDefault} {
		if f.finished(c) && c.allowed && ties(c.samples, leader.samples) {
			return c
		}
	}
	return leader
}

func (f *finals) newWinner(pick *finalist) *paramstore.Winner {
	w := &paramstore.Winner{
		Config:   pick.config,
		Build:    f.about.Build,
		TimeUS:   stats.Median(pick.samples),
		Noise:    stats.Noise(pick.samples),
		RelError: pick.relError,
		CublasUS: stats.Median(f.cublas),
		Card:     f.card.UUID,
		Driver:   f.card.Driver,
		Busy:     f.busy,
		ByEvents: pick.byEvents,
		At:       time.Now().UTC(),
		Trials:   f.considered(),
	}
	if f.finished(f.byDefault) {
		w.DefaultUS = stats.Median(f.byDefault.samples)
	}
	return w
}

// saveWinner stores the pick, unless the store's winner is better or was timed under better conditions.
func (f *finals) saveWinner(pick *finalist) {
	w := f.newWinner(pick)
	old, defending := f.storedWinner, f.defending()
	switch {
	case defending == nil:
		f.setWinner(w)
	case !defending.allowed && (w.Busy || ties(defending.samples, pick.samples)):
		f.note("the store keeps its winner, which the restriction rules out: %v", old.Config)
		f.Winner = w
		f.save(nil)
	case !old.Busy && w.Busy:
		f.note("the card was busy during the final re-timing, so the stored winner stays")
		f.Winner = old
	case pick == defending && !old.Busy && old.Noise <= noisyAbove && w.Noise > noisyAbove:
		f.note("the final re-timing was noisy (%.0f%%), so the stored winner keeps its time", 100*w.Noise)
		kept := *old
		kept.Trials = w.Trials
		f.setWinner(&kept)
	default:
		f.setWinner(w)
	}
	f.noteDoubts(f.Winner)
}

func (p *problem) setWinner(w *paramstore.Winner) {
	p.Winner = w
	p.storedWinner = w
	p.save(w)
}

// noteDoubts says what is suspect about a winner's time.
func (p *problem) noteDoubts(w *paramstore.Winner) {
	if w.Busy {
		p.note("timed while another process used the card; tune again when it is idle")
	}
	if w.ByEvents {
		p.note("the winner cannot be captured in a CUDA graph, so it was timed by events, with any gaps between its launches")
	}
	if w.Noise > noisyAbove {
		p.note("the winner's time varies by %.0f%% between samples", 100*w.Noise)
	}
	impliedGBs := p.Bytes / w.TimeUS / 1e3
	if peak := p.about.GPU.PeakGBs; peak > 0 && impliedGBs > peak {
		p.note("%.1f µs implies %.0f GB/s, more than the card's %.0f: the data came from a cache, or the kernel skips work",
			w.TimeUS, impliedGBs, peak)
	}
}

// pickProvisional makes the fastest screening the winner, for as long as there is none from finals.
func (p *problem) pickProvisional() {
	places := p.eligible()
	if len(places) == 0 || p.hasFinalWinner() {
		return
	}
	onAnotherCard := func(i int) bool { return p.trials[i].Card != p.card.UUID }
	if here := slices.DeleteFunc(slices.Clone(places), onAnotherCard); len(here) > 0 {
		places = here
	}
	t := p.trials[slices.MinFunc(places, p.byTime)]
	p.setProvisional(&paramstore.Winner{
		Config:   t.Config,
		Build:    p.about.Build,
		TimeUS:   t.TimeUS,
		RelError: t.RelError,
		Card:     t.Card,
		Driver:   p.card.Driver,
		Busy:     t.Busy,
	})
}

// setProvisional shows a winner that has not been through whole finals. It never replaces one that has.
func (p *problem) setProvisional(w *paramstore.Winner) {
	w.At = time.Time{}
	w.Trials = 0
	switch {
	case p.hasFinalWinner():
	case p.storedWinner != nil && !p.storedWinner.Provisional(): // a restriction rules it out
		p.Winner = w
	default:
		p.setWinner(w)
	}
}

func (p *problem) hasFinalWinner() bool { return p.Winner != nil && !p.Winner.Provisional() }

// dropWinner forgets a winner that has turned out to fail. The store does so on seeing the trial.
func (p *problem) dropWinner(failed Values) {
	if p.Winner != nil && p.Winner.Config.String() == failed.String() {
		p.Winner = nil
	}
	if p.storedWinner != nil && p.storedWinner.Config.String() == failed.String() {
		p.storedWinner = nil
	}
}
