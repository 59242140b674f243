package tuner

import (
	"context"
	"slices"

	"github.com/tuna-autotuner/tuna/search"
)

// Compiling is most of a trial, and a batch is small, so a few problems cannot keep many cores busy.
// They then compile ahead, in one of two ways.
//
// With no budget of trials, only time counts. The search is asked for configs several batches before
// they are tried. It proposes them knowing less, and so needs a few more trials, but they come many times as fast.
//
// With a budget, every trial counts. The search goes on exactly as it would on a single core, and the spare
// ones compile the configs that it is likely to ask for next.
//
// Neither depends on when a compilation ends or on what is cached, so a seed still repeats a search.
// Under a deadline nothing repeats anyway, and configs are tried as soon as they are compiled.

// Compiler fills the cache that a task's evaluator takes code from.
type Compiler interface {
	// Code is the same text for configs that run the same compiled code.
	Code(config Values) string
	// Compile returns when a config's code is cached. It reports nothing, since a failure shows again in the trial.
	Compile(ctx context.Context, config Values)
}

// shareOfCores returns how many cores each of the problems under way can count on.
func (r *run) shareOfCores() int { return r.Cores / min(len(r.pending), r.Parallel) }

// queueLength returns how many configs a problem keeps asked for but untried, or 0 for just its batch.
// Some configs share their code, and trials wait in order for the slowest compilation, so it takes
// several configs to keep a core busy.
func (r *run) queueLength() int {
	const perCore, usualCores, longest = 2.5, 16, 128 // a longer queue would only wait for the card
	// The length shapes the search, which a seed must repeat on any machine, whatever finishes first.
	cores := usualCores / r.problemCount
	if !r.Deadline.IsZero() { // then nothing repeats anyway
		cores = r.shareOfCores()
	}
	if cores < batchSize || r.AnyWinner { // the problems' batches fill the cores as they are, or only one config is wanted
		return 0
	}
	return min(int(perCore*float64(cores)), longest)
}

// prepareToCompile has the search prefer configs that share their code with earlier ones.
func (p *problem) prepareToCompile(ctx context.Context) {
	if p.Task.Compiler == nil {
		return
	}
	if p.compiled == nil {
		p.compiled = newCompilations(ctx, p.Task.Compiler, p.run.Cores)
	}
	enough := 0.9
	if p.asksAhead() { // then trials are cheap and the cores are full, so compilations are what to save
		enough = 0.5
	}
	p.search.Prefer(enough, func(point search.Point) bool {
		return p.compiled.asked[p.compiled.code(p.configAt(point))]
	})
}

func (p *problem) everyTrialCounts() bool { return p.run.Trials > 0 && p.search.Adaptive() }

func (p *problem) asksAhead() bool {
	return p.compiled != nil && p.queueLength > 0 && !p.everyTrialCounts()
}

// fillQueue asks for configs ahead of their batch.
func (p *problem) fillQueue() {
	room := p.queueLength - len(p.queue)
	if room > 0 && p.asksAhead() && p.wantsMore() {
		p.ask(room)
	}
}

// sharedCodeFirst moves to the head of the queue the configs that run an earlier batch's code, and counts them.
// They need no compilation, and the search learns from them while the others compile.
func (p *problem) sharedCodeFirst() int {
	if !p.asksAhead() || !p.search.Adaptive() || !p.run.Deadline.IsZero() {
		return 0
	}
	var shared, others []Values
	for _, config := range p.queue {
		if p.compiled.batched[p.compiled.code(config)] {
			shared = append(shared, config)
		} else {
			others = append(others, config)
		}
	}
	p.queue = slices.Concat(shared, others)
	return len(shared)
}

// readyFirst swaps a batch for configs that are compiled already, so that a slow compilation delays no other trial.
func (p *problem) readyFirst(ctx context.Context, batch []Values) []Values {
	if p.compiled == nil || p.queueLength == 0 || p.run.Deadline.IsZero() {
		return batch
	}
	ready, waiting := p.compiled.sortOut(ctx, slices.Concat(batch, p.queue))
	if len(ready) == 0 { // the time is up, which trying the batch will report
		return batch
	}
	size := min(len(batch), len(ready))
	p.queue = slices.Concat(ready[size:], waiting)
	return ready[:size]
}

// compileAhead starts on the batch, on the queue behind it, and then on guesses as far as cores are idle.
func (p *problem) compileAhead(batch []Values) {
	c := p.compiled
	if c == nil {
		return
	}
	for _, config := range batch {
		c.batched[c.code(config)] = true
	}
	for _, config := range slices.Concat(batch, p.queue) {
		c.asked[c.code(config)] = true
		c.start(config)
	}
	isLastBatch := p.Trials+len(batch) >= p.run.Trials
	if p.cores <= batchSize || !p.everyTrialCounts() || isLastBatch {
		return
	}
	for _, point := range p.search.Peek(2 * p.cores) { // some of which are compiled already
		if c.running.Load() < int64(p.cores) {
			c.start(p.configAt(point))
		}
	}
}
