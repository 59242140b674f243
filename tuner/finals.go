package tuner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/stats"
)

const (
	maxBatches = 4 // of rounds, with one set of finalists
	maxSets    = 6 // of finalists
)

// roundsFor returns the rounds in a batch. A slow call has little noise, and takes long to sample.
func roundsFor(callUS float64) int {
	if callUS > 10_000 {
		return 3
	}
	return 8
}

// finals times a problem's best configs again, together. All of the finalists' samples are from the
// same rounds, so a drift in the card's speed touches them alike.
type finals struct {
	*problem
	finalists []*finalist
	added     map[string]*finalist // by config, with those that have been dropped
	drift     map[int]float64      // by place in trials: the time in the finals over the time when screened
	cublas    []float64
	busy      bool

	stored, byDefault *finalist // the stored winner and the default config, or nil
	untuned           []Values  // what the winner is compared with; nil for the default config
}

// decide runs the finals, and saves the winner with its time from them: the least of many
// screenings is biased low.
func (p *problem) decide(ctx context.Context) error {
	// A winner that was timed on a busy card is timed again, unless the card is still busy.
	if p.decided() && (!p.Winner.Busy || p.card.Busy()) {
		return nil
	}
	if err := p.checkConsensus(ctx); err != nil {
		return err
	}
	if len(p.eligible()) == 0 && p.Winner == nil {
		return nil
	}
	p.askForSuggestions(ctx)
	f := &finals{problem: p, drift: map[int]float64{}}
	pick, err := f.findWinner(ctx)
	switch {
	case pick != nil:
		f.saveWinner(pick)
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		p.late = true
		p.note("the time ran out before the final re-timing; tune again to finish")
	case err != nil:
		return err
	}
	return p.fallBack(ctx)
}

// findWinner returns the finalist that wins and is confirmed, or nil if all have failed.
func (f *finals) findWinner(ctx context.Context) (*finalist, error) {
	ctx, cancel := until(ctx, f.finalsEnd())
	defer cancel()
	f.untuned, _ = f.askWhatIsUntuned(ctx) // the first batch meets an error too, and deals with it
	f.choose()
	for {
		if err := f.sampleUntilSettled(ctx); err != nil || f.leader() == nil {
			return nil, err
		}
		pick := f.pick()
		reading, err := f.confirm(ctx, pick.config)
		if err != nil {
			return nil, err
		}
		if reading.Failure == "" {
			pick.relError = max(pick.relError, reading.RelError)
			return pick, nil
		}
		f.record(pick.config, reading, f.busy)
		f.choose()
	}
}

// sampleUntilSettled takes batches of rounds until the order is clear, or a cap or the deadline is reached.
func (f *finals) sampleUntilSettled(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Under a deadline, half of what is left is kept for confirming, and for other problems' first batches.
	lastBatch := f.run.Deadline
	if !lastBatch.IsZero() {
		lastBatch = lastBatch.Add(-time.Until(lastBatch) / 2)
	}
	batches, sets, errorCount := 0, 1, 0
	for len(f.finalists) > 0 {
		failedBefore := len(f.Failures)
		if err := f.sampleBatch(ctx); err != nil {
			errorCount++
			if errorCount > 1 || ctx.Err() != nil {
				return err
			}
			continue
		}
		batches++
		before := len(f.finalists)
		switch {
		case len(f.Failures) > failedBefore:
			f.choose()
			batches = 0
			continue
		case f.leader() == nil || passed(lastBatch):
			return nil
		case sets < maxSets:
			f.addScreenedSlow()
		}
		if len(f.finalists) > before {
			f.discardSamples()
			batches = 0
			sets++
		} else if f.dropLosers() || batches == maxBatches {
			return nil
		}
	}
	return nil
}

// discardSamples starts afresh, since a newcomer can be compared only with samples from its own rounds.
func (f *finals) discardSamples() {
	f.cublas = nil
	for _, c := range f.finalists {
		c.samples = nil
	}
}

// sampleBatch takes one batch of rounds, and drops the finalists that fail in it.
func (f *finals) sampleBatch(ctx context.Context) error {
	var configs []Values
	for _, c := range f.finalists {
		configs = append(configs, c.config)
	}
	busyBefore := f.card.Busy()
	batch, err := f.card.Race(ctx, f.Task, configs, roundsFor(f.BestUS))
	if err != nil {
		return err
	}
	f.busy = f.busy || busyBefore || f.card.Busy()
	f.cublas = append(f.cublas, batch.Cublas...)
	if batch.Flops > 0 || batch.Bytes > 0 {
		f.Flops, f.Bytes = batch.Flops, batch.Bytes
	}
	for i, c := range f.finalists {
		f.addReading(c, batch.Readings[i])
	}
	f.finalists = slices.DeleteFunc(f.finalists, func(c *finalist) bool { return len(c.samples) == 0 })
	return nil
}

func (f *finals) addReading(c *finalist, reading Reading) {
	if reading.Failure != "" {
		c.samples = nil
		f.record(c.config, reading, f.busy)
		return
	}
	c.samples = append(c.samples, reading.Samples...)
	c.relError = max(c.relError, reading.RelError)
	c.byEvents = c.byEvents || reading.ByEvents
	if place, tried := f.place[c.config.String()]; tried {
		f.drift[place] = stats.Median(reading.Samples) / f.trials[place].TimeUS
	}
}
