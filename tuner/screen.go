package tuner

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/stats"
	"github.com/tuna-autotuner/tuna/search"
)

// batchSize is small because a search learns nothing from a batch until it is over.
const batchSize = 4

func (p *problem) searching() bool {
	return !p.late && !p.hopeless() && (len(p.queue) > 0 || p.wantsMore())
}

// wantsMore reports whether the search should be asked for configs beyond the queue.
func (p *problem) wantsMore() bool {
	switch {
	case p.exhausted:
		return false
	case p.run.Trials > 0:
		return p.Trials+len(p.queue) < p.run.Trials
	}
	return p.search.Staleness() < 1
}

// screen tries one batch.
func (p *problem) screen(ctx context.Context, ends time.Time) {
	p.askForSuggestions(ctx)
	p.prepareToCompile(ctx)
	batch := p.nextBatch()
	if len(batch) == 0 {
		return
	}
	p.compileAhead(batch)
	ctx, cancel := until(ctx, ends)
	defer cancel()
	batch = p.readyFirst(ctx, batch)
	readings, err := p.card.Try(ctx, p.Task, batch, p.bestOnThisCard())
	busy := p.card.Busy()
	var unfinished []Values
	for i, config := range batch {
		if i >= len(readings) || isEmpty(readings[i]) {
			unfinished = append(unfinished, config)
			continue
		}
		reading := p.retryIfDisturbed(ctx, config, readings[i])
		p.about.Ended = ""
		p.search.Tell(p.record(config, reading, busy))
		p.errorsInARow = 0
	}
	p.queue = append(unfinished, p.queue...)
	p.late = errors.Is(err, context.DeadlineExceeded)
	if len(unfinished) > 0 && ctx.Err() == nil && !p.late {
		p.handleError(cmp.Or(err, errNoReading))
	}
	p.Progress = p.progress()
}

var errNoReading = errors.New("the evaluator gave no reading")

func isEmpty(r Reading) bool { return r.Failure == "" && len(r.Samples) == 0 }

func (p *problem) progress() float64 {
	if p.run.Trials > 0 {
		return min(float64(p.Trials)/float64(p.run.Trials), 1)
	}
	return min(p.search.Staleness(), 1)
}

func (p *problem) nextBatch() []Values {
	size := max(batchSize, p.Task.Batch)
	switch {
	case !p.run.Deadline.IsZero() && p.nothingWorks() && len(p.Failures) == 0:
		size = 1 // the quickest way to a config that works
	case !p.search.Adaptive() && p.BestUS > 0:
		size = max(size, 4*p.run.Cores) // it has nothing to learn, so it can fill the cores
	}
	if len(p.queue) == 0 {
		p.ask(size)
	}
	p.fillQueue()
	if shared := p.sharedCodeFirst(); shared > 0 {
		size = min(size, shared)
	}
	batch := p.queue[:min(size, len(p.queue))]
	p.queue = p.queue[len(batch):]
	return batch
}

// ask queues up to size configs that the search proposes.
func (p *problem) ask(size int) {
	if p.run.Trials > 0 {
		size = min(size, p.run.Trials-p.Trials-len(p.queue))
	}
	// A walk in order may begin in a corner where nothing works, so look elsewhere before giving up.
	if p.BestUS == 0 && p.Failed > 0 && !p.search.Adaptive() {
		p.startAtRandom(size)
	}
	points := p.search.Ask(size)
	p.exhausted = len(points) == 0
	for _, point := range points {
		if config := p.configAt(point); !p.tried(config) {
			p.queue = append(p.queue, config)
		}
	}
}

// configAt returns a point's config in the form that it is keyed by.
func (p *problem) configAt(point search.Point) Values {
	config := Values(p.space.Config(point))
	if whole := p.complete(config); p.locate(whole) != nil {
		return whole
	}
	return config
}

func (p *problem) startAtRandom(count int) {
	rng := rand.New(rand.NewPCG(p.run.Seed, uint64(p.Trials)))
	for range count {
		if point := p.space.Sample(rng); point != nil {
			p.search.Start(point)
		}
	}
}

// retryIfDisturbed screens a config again if its samples disagree, and it might otherwise have been the best.
func (p *problem) retryIfDisturbed(ctx context.Context, config Values, r Reading) Reading {
	const disturbed = 0.85 // the fastest sample, as a share of the median
	if r.Failure != "" {
		return r
	}
	median := stats.Median(r.Samples)
	if slices.Min(r.Samples) >= min(disturbed*median, p.BestUS) {
		return r
	}
	again, err := p.card.Try(ctx, p.Task, []Values{config}, 0)
	if err == nil && (again[0].Failure != "" || stats.Median(again[0].Samples) < median) {
		return again[0]
	}
	return r
}

// handleError deals with an error that is no config's fault, and so is never stored. The config that
// met it gets a second try and is then left for another run. If the next fares no better, the
// problem ends.
func (p *problem) handleError(err error) {
	const triesPerConfig = 2
	p.errorsInARow++
	switch {
	case p.errorsInARow >= 2*triesPerConfig:
		p.Err = err
	case p.errorsInARow == triesPerConfig && p.BestUS > 0:
		p.note("left %v untried: %v", p.queue[0], err)
		p.queue = p.queue[1:]
	}
}
