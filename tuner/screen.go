package tuner

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/stats"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// batchSize is small because a search learns nothing from a batch until it is over.
const batchSize = 4

func (p *problem) searching() bool {
	switch {
	case p.late || p.hopeless():
		return false
	case len(p.queue) > 0:
		return true
	case p.run.Trials > 0:
		return !p.spent && p.Trials < p.run.Trials
	}
	return !p.spent && p.search.Staleness() < 1
}

func (p *problem) batch() []rules.Values {
	size := batchSize
	if !p.run.Deadline.IsZero() && p.Winner == nil && len(p.Failures) == 0 {
		size = 1 // the quickest way to a winner
	} else if !p.search.Adaptive() && p.BestUS > 0 {
		size = max(size, 4*p.run.Cores)
	}
	if len(p.queue) == 0 {
		p.ask(size)
	}
	batch := p.queue[:min(size, len(p.queue))]
	p.queue = p.queue[len(batch):]
	return batch
}

func (p *problem) ask(size int) {
	if p.run.Trials > 0 {
		size = min(size, p.run.Trials-p.Trials)
	}
	// A walk in order may begin in a corner where nothing works, so look elsewhere before giving up.
	if p.BestUS == 0 && p.Failed > 0 && !p.search.Adaptive() {
		rng := rand.New(rand.NewPCG(p.run.Seed, uint64(p.Trials)))
		for range size {
			if point := p.space.Sample(rng); point != nil {
				p.search.Start(point)
			}
		}
	}
	points := p.search.Ask(size)
	p.spent = len(points) == 0
	for _, point := range points {
		config := rules.Values(p.space.Config(point))
		if whole := p.complete(config); p.locate(whole) != nil {
			config = whole
		}
		if _, known := p.place[config.String()]; !known {
			p.queue = append(p.queue, config)
		}
	}
}

// screen tries one batch.
func (p *problem) screen(ctx context.Context, ends time.Time) {
	batch := p.batch()
	if len(batch) == 0 {
		return
	}
	ctx, cancel := until(ctx, ends)
	defer cancel()
	readings, err := p.card.Try(ctx, p.Task, batch, p.bestHere())
	busy := p.card.Busy()
	var unfinished []rules.Values
	for i, config := range batch {
		if i >= len(readings) || readings[i].Failure == "" && len(readings[i].Samples) == 0 {
			unfinished = append(unfinished, config)
			continue
		}
		t := p.record(config, p.steady(ctx, config, readings[i]), busy)
		p.search.Tell(search.Result{Point: p.trials[p.place[config.String()]].point, Time: cost(t)})
		p.strikes = 0
	}
	p.queue, p.late = append(unfinished, p.queue...), errors.Is(err, context.DeadlineExceeded)
	if len(unfinished) > 0 && ctx.Err() == nil && !p.late {
		p.stumble(err)
	}
	if p.Progress = min(p.search.Staleness(), 1); p.run.Trials > 0 {
		p.Progress = min(float64(p.Trials)/float64(p.run.Trials), 1)
	}
	if !p.run.Deadline.IsZero() && p.Winner == nil {
		p.standIn()
	}
}

// steady screens a config again if it was disturbed, and might otherwise have been the best.
func (p *problem) steady(ctx context.Context, config rules.Values, r plan.Reading) plan.Reading {
	const disturbed = 0.85
	if r.Failure != "" || slices.Min(r.Samples) >= min(disturbed*stats.Median(r.Samples), p.BestUS) {
		return r
	}
	again, err := p.card.Try(ctx, p.Task, []rules.Values{config}, 0)
	if err == nil && (again[0].Failure != "" || stats.Median(again[0].Samples) < stats.Median(r.Samples)) {
		return again[0]
	}
	return r
}

// stumble deals with an error that is no config's fault, and so is never stored. The config that
// met it gets a second try and is then left for another run. If the next fares no better, the
// problem ends.
func (p *problem) stumble(err error) {
	if err == nil {
		err = errors.New("the evaluator gave no reading")
	}
	switch p.strikes++; {
	case p.strikes >= 4:
		p.Err = err
	case p.strikes == 2 && p.BestUS > 0:
		p.note("left %v untried: %v", p.queue[0], err)
		p.queue = p.queue[1:]
	}
}

func (p *problem) record(config rules.Values, r plan.Reading, busy bool) paramstore.Trial {
	t := paramstore.Trial{Config: config, Failure: r.Failure, Detail: r.Detail, RelError: r.RelError, Card: p.card.UUID, Busy: busy, At: time.Now().UTC()}
	if r.Failure == "" {
		t.TimeUS = stats.Median(r.Samples)
	} else {
		p.Failures = append(p.Failures, t)
	}
	if busy {
		p.note("another process used the card; the trials that it may have slowed are marked")
	}
	before := p.Trials
	p.remember(t)
	p.New, p.changed = p.New+p.Trials-before, true
	p.save(nil, t)
	return t
}

// bestHere is the fastest screening on this very card, or 0.
func (p *problem) bestHere() (us float64) {
	for i := range p.trials {
		if t := &p.trials[i]; t.point != nil && t.Failure == "" && (us == 0 || t.TimeUS < us) && t.Card == p.card.UUID {
			us = t.TimeUS
		}
	}
	return us
}

func until(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, deadline)
}
