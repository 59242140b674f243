package tuner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/paramstore"
)

// confirm gives a config the long check, once in a run. No config wins without it.
func (p *problem) confirm(ctx context.Context, config Values) (Reading, error) {
	confirmer, ok := p.card.Evaluator.(Confirmer)
	reading, known := p.confirmed[config.String()]
	if !ok || known {
		return reading, nil
	}
	reading, err := confirmer.Confirm(ctx, p.Task, config)
	if err != nil && ctx.Err() == nil { // as with a batch, an error gets a second try
		reading, err = confirmer.Confirm(ctx, p.Task, config)
	}
	if err == nil && reading.Failure == "" {
		p.confirmed[config.String()] = reading
	}
	return reading, err
}

// needsFallback reports whether to check the fastest trial, lest the deadline come before the finals end.
func (p *problem) needsFallback(searchIsOver bool) bool {
	if p.run.Deadline.IsZero() || passed(p.run.Deadline) || p.tooLateToCheck || p.search == nil || p.hasFinalWinner() {
		return false
	}
	fastest := p.fastestTrial()
	return fastest != nil && (p.Winner == nil || searchIsOver && clearlyBeats(fastest.TimeUS, p.Winner))
}

// wantsEarlyFallback reports whether it is time for a first long check, in case the fastest configs
// turn out to be wrong. A kernel with a prior has been tuned too often for that to be worth a second check.
func (p *problem) wantsEarlyFallback() bool { return p.Task.Predict == nil && p.run.halfSpent() }

// finalsEnd leaves a problem that has no winner a third of the time, in which to check a fallback.
func (p *problem) finalsEnd() time.Time {
	if p.run.Deadline.IsZero() || p.Winner != nil {
		return p.run.Deadline
	}
	return p.run.Deadline.Add(-time.Until(p.run.Deadline) / 3)
}

func clearlyBeats(us float64, w *paramstore.Winner) bool { return us < w.TimeUS*(1-tieWithin) }

// checkFallback makes the fastest trial the provisional winner, or stores its failure.
func (p *problem) checkFallback(ctx context.Context) error {
	if err := p.checkConsensus(ctx); err != nil {
		return err
	}
	timed, cancel := until(ctx, p.run.Deadline)
	defer cancel()
	fastest := *p.fastestTrial()
	reading, err := p.confirm(timed, fastest.Config)
	switch {
	case errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil:
		p.late, p.tooLateToCheck = true, true // an evaluator may know that before the deadline comes
	case err != nil:
		return err
	case reading.Failure != "":
		p.record(fastest.Config, reading, p.card.Busy())
	default:
		p.setProvisional(fastest, reading)
	}
	return nil
}

// stepToAnyWinner checks a config that works, or else tries the next one.
func (p *problem) stepToAnyWinner(ctx context.Context) {
	isOpen := p.Err == nil && p.search != nil && p.Winner == nil
	switch {
	case isOpen && p.needsFallback(true):
		p.Err = p.checkFallback(ctx)
	case isOpen && p.searching():
		p.screen(ctx, p.run.Deadline)
	default:
		p.finish(ctx)
	}
}

// fastestTrial returns the fastest that may win, on this very card if it has any, or nil.
func (p *problem) fastestTrial() *paramstore.Trial {
	places := p.eligible()
	if len(places) == 0 {
		return nil
	}
	onAnotherCard := func(i int) bool { return p.trials[i].Card != p.card.UUID }
	if here := slices.DeleteFunc(slices.Clone(places), onAnotherCard); len(here) > 0 {
		places = here
	}
	return &p.trials[slices.MinFunc(places, p.byTime)].Trial
}

// fallBack makes the fastest config that has passed the long check the winner, where there is none.
// It checks more of them while there is time.
func (p *problem) fallBack(ctx context.Context) (err error) {
	for err == nil && ctx.Err() == nil && p.Winner == nil && p.needsFallback(true) {
		err = p.checkFallback(ctx)
	}
	places := p.eligible()
	slices.SortFunc(places, p.byTime)
	for _, i := range places {
		reading, checked := p.confirmed[p.trials[i].Config.String()]
		if checked && p.Winner == nil {
			p.setProvisional(p.trials[i].Trial, reading)
		}
	}
	return err
}

// setProvisional shows a winner that has had the long check, and no finals. It never replaces one that has had both.
func (p *problem) setProvisional(t paramstore.Trial, check Reading) {
	w := &paramstore.Winner{
		Config:   t.Config,
		Build:    p.about.Build,
		TimeUS:   t.TimeUS,
		RelError: max(t.RelError, check.RelError),
		Card:     t.Card,
		Driver:   p.card.Driver,
		Busy:     t.Busy,
		Checked:  true,
	}
	if p.storedWinner != nil && !p.storedWinner.Provisional() { // a restriction rules it out
		p.Winner = w
		return
	}
	p.setWinner(w)
}

func (p *problem) hasFinalWinner() bool { return p.Winner != nil && !p.Winner.Provisional() }
