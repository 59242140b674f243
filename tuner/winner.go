package tuner

import (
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
	return &paramstore.Winner{
		Config:    pick.config,
		Build:     f.about.Build,
		TimeUS:    stats.Median(pick.samples),
		Noise:     stats.Noise(pick.samples),
		RelError:  pick.relError,
		DefaultUS: f.untunedUS(),
		CublasUS:  stats.Median(f.cublas),
		Card:      f.card.UUID,
		Driver:    f.card.Driver,
		Busy:      f.busy,
		ByEvents:  pick.byEvents,
		At:        time.Now().UTC(),
		Trials:    f.considered(),
	}
}

// untunedUS returns the time that a user would get without tuning, or 0.
func (f *finals) untunedUS() (us float64) {
	if f.untuned == nil && f.finished(f.byDefault) {
		return stats.Median(f.byDefault.samples)
	}
	for _, config := range f.untuned {
		c := f.added[config.String()]
		if !f.finished(c) {
			continue
		}
		if median := stats.Median(c.samples); us == 0 || median < us {
			us = median
		}
	}
	return us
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

// dropWinner forgets a winner that has turned out to fail. The store does so on seeing the trial.
func (p *problem) dropWinner(failed Values) {
	if p.Winner != nil && p.Winner.Config.String() == failed.String() {
		p.Winner = nil
	}
	if p.storedWinner != nil && p.storedWinner.Config.String() == failed.String() {
		p.storedWinner = nil
	}
}
