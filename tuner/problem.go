package tuner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// problem is a task under way.
type problem struct {
	run    *run
	stored paramstore.Problem // as the run found it
	about  paramstore.Problem
	card   *Card

	// Only the scheduler touches these.
	published    Result // as the last step left it
	stepping     bool
	wave         int
	batch        float64    // its first dimension
	sameStep     []*problem // whose times add up with its own, itself included
	elder        *problem   // of its family, if it waits for that one
	isAwaited    bool       // as an elder
	neighbours   []*neighbour
	nextTransfer int // the count of new trials at which it is due

	// The scheduler sets these for each step.
	cores       int
	queueLength int

	// Only a step touches these.
	Result
	storedWinner   *paramstore.Winner // if it is of this build and still legal; a restriction may rule it out
	space          *search.Space
	search         *search.Search
	trials         []trial            // in the order first stored
	place          map[string]int     // in trials, by config
	confirmed      map[string]Reading // by config, those that have passed the long check in this run
	queue          []Values           // to try before the search is asked for more
	changed        bool               // this run has measured something
	exhausted      bool               // the space has nothing new
	late           bool               // the deadline has cut a batch short
	tooLateToCheck bool               // the deadline has cut a fallback's long check short
	compiled       *compilations      // nil if the task has no Compiler
	errorsInARow   int
	suggested      []Values // by the evaluator
	asked          bool     // for those
}

func newProblem(r *run, t *Task, stored paramstore.Problem) *problem {
	p := &problem{run: r, stored: stored, about: t.About, confirmed: map[string]Reading{}}
	p.Result = Result{Task: t, Flops: t.About.Flops, Bytes: t.About.Bytes}
	if stored.Build == t.About.Build {
		p.Trials, p.Failed = stored.Trials, stored.Failed
		if stored.Restriction == t.About.Restriction {
			p.about.Ended = stored.Ended
		}
		if stored.Flops > 0 || stored.Bytes > 0 {
			p.Flops, p.Bytes = stored.Flops, stored.Bytes
		}
	}
	if w := stored.Winner; w != nil && w.Build == t.About.Build && t.Legal(w.Config) && !w.Unchecked() {
		p.storedWinner = w
	}
	if !t.Restricted { // otherwise only the space can tell, once it is open
		p.Winner = p.storedWinner
	}
	p.published = p.Result
	return p
}

// finishIfDone finishes a problem whose record shows that nothing is left to do, without reading a trial.
func (p *problem) finishIfDone() bool {
	budgetSpent := p.run.Trials > 0 && p.Trials >= p.run.Trials
	retrying := p.run.RetryFailed && p.Failed > 0
	if !budgetSpent || retrying || !p.decided() || p.Winner.Busy {
		return false
	}
	isNew := func(use paramstore.Use) bool { return !slices.Contains(p.stored.Uses, use) }
	renamed := p.about.Name != p.stored.Name || p.about.Origin != p.stored.Origin
	if renamed || p.about.Count != p.stored.Count || slices.ContainsFunc(p.about.Uses, isNew) {
		p.about.Ended, p.about.Restriction = p.stored.Ended, p.stored.Restriction // no search has run
		p.save(nil)
	}
	p.Done = true
	p.Progress = 1
	return true
}

// decided reports whether the winner's finals took in all that is stored.
func (p *problem) decided() bool {
	w, best := p.Winner, p.stored.Best
	if w == nil || best == nil || best.At.After(w.At) || p.changed || p.run.Retime {
		return false
	}
	return w.Trials == p.Trials || w.Trials == p.considered()
}

// considered counts the trials, less the faster ones that a restriction hides. A winner that notes
// this count goes through the finals again once the restriction is lifted.
func (p *problem) considered() int {
	count := p.Trials
	for _, t := range p.trials {
		if p.Task.Restricted && t.point == nil && cost(t.Trial) < p.BestUS {
			count--
		}
	}
	return count
}

// step tries one batch, checks a fallback or, when the search is over, runs the finals.
func (p *problem) step(ctx context.Context, transfer []neighbourTrials, searchEnds time.Time) {
	if p.Err == nil && p.search == nil && !passed(p.run.Deadline) {
		p.Err = p.open()
	}
	if p.run.AnyWinner {
		p.stepToAnyWinner(ctx)
		return
	}
	if p.nothingWorks() {
		searchEnds = p.run.Deadline // any winner at all is worth more than the finals
	}
	searchIsOver := p.Err != nil || passed(searchEnds) || !p.searching()
	if p.Err == nil && (passed(searchEnds) || p.late || p.wantsEarlyFallback()) && p.needsFallback(searchIsOver) {
		p.Err = p.checkFallback(ctx)
		return
	}
	if searchIsOver {
		p.finish(ctx)
		return
	}
	p.Err = p.learn(transfer)
	if p.Err == nil {
		p.screen(ctx, searchEnds)
	}
}

func (r *Result) nothingWorks() bool { return r.Winner == nil && r.BestUS == 0 }

func (p *problem) finish(ctx context.Context) {
	p.compiled.stop() // so that the host is quiet during the finals
	if p.Err == nil && p.search != nil && !p.run.AnyWinner {
		p.Err = p.decide(ctx)
	}
	if ctx.Err() != nil {
		p.Err = nil // an interrupted problem is unfinished, and has not failed
		return
	}
	if p.Err != nil && p.Winner == nil && p.search != nil {
		// No trial records such an error, and without it the problem would seem to be waiting.
		p.about.Error = p.Err.Error()
		p.save(nil)
	}
	if p.Err == nil && p.Winner == nil {
		p.Err = p.whyNoWinner()
	}
	if p.Err == nil && p.search != nil {
		p.saveEnding()
	}
	p.close()
}

// saveEnding records why the search stopped. A budget that left room for no trial says nothing new of that.
func (p *problem) saveEnding() {
	switch {
	case p.exhausted && len(p.queue) == 0:
		p.about.Ended = paramstore.Exhausted
	case p.search.Staleness() >= 1:
		p.about.Ended = paramstore.Converged
	case p.about.Ended != "":
		return
	case p.run.Trials > 0 && p.Trials >= p.run.Trials:
		p.about.Ended = paramstore.OutOfTrials
	default:
		p.about.Ended = paramstore.OutOfTime
	}
	p.save(nil)
}

// open tells a new search all that is stored, and where to start.
func (p *problem) open() (err error) {
	p.space, err = p.Task.Space()
	if err != nil {
		return err
	}
	stored, err := p.run.journal.store.Trials(p.about.Key, p.about.Build)
	if err != nil {
		return err
	}
	p.search, err = search.New(cmp.Or(p.Task.Strategy, p.run.Strategy), p.space, p.run.Seed)
	if err != nil {
		return err
	}
	p.resume(stored)
	p.noteIfStale()
	if old := p.stored.Winner; old != nil {
		p.startFrom(old.Config)
	}
	if p.Task.Predict != nil && p.search.Adaptive() {
		for _, config := range p.Task.Predict(p.space) {
			p.startFrom(config)
		}
	}
	p.startFrom(p.Task.Default)
	p.save(nil)
	return nil
}

func (p *problem) resume(stored []paramstore.Trial) {
	p.place = map[string]int{}
	p.Trials, p.Failed = 0, 0
	newAnswer := p.defaultHasChangedSides(stored)
	for _, t := range stored {
		point := p.remember(t)
		switch {
		case point == nil: // it is outside today's space
		case t.Failure != "" && p.run.RetryFailed, newAnswer && dissents(t):
			p.queue = append(p.queue, t.Config)
		default:
			p.search.Tell(search.Result{Point: point, Time: cost(t)})
		}
	}
	switch {
	case p.storedWinner == nil:
	case p.fails(p.storedWinner.Config):
		p.storedWinner = nil
		p.Winner = nil
	case p.allows(p.storedWinner.Config):
		p.Winner = p.storedWinner
	}
}

func (p *problem) noteIfStale() {
	old, now := p.stored.Winner, p.about.Build
	switch {
	case old == nil:
	case old.Build.Source != now.Source:
		p.note("the stored winner is stale, because the source has changed; it is tried first")
	case old.Build != now:
		tool := "NVRTC"
		if in := p.Task.Instance; in != nil && (in.Kernel.Python != nil || in.Kernel.NeedsNVCC()) {
			tool = "the toolchain"
		}
		p.note("the stored winner is stale, because %s was %s and is now %s; it is tried first",
			tool, old.Build.NVRTC, now.NVRTC)
	}
}

func (p *problem) startFrom(config Values) {
	if config == nil {
		return
	}
	if point := p.translate(config); point != nil {
		p.search.Start(point)
	}
}

// close shows a problem as done only once it is on disk.
func (p *problem) close() {
	if p.search != nil {
		p.search.Close()
		p.card.Release(p.Task)
	}
	if p.changed || p.storedWinner != p.stored.Winner {
		if err := p.run.journal.flush(); err != nil {
			p.Err = err
		}
	}
	// A run may have thousands of problems, so a finished one lets go of its trials.
	p.space, p.search, p.trials, p.place, p.compiled = nil, nil, nil, nil, nil
	p.Done = true
	p.Progress = 1
}

// save queues an update. A nil winner leaves the stored one as it is.
func (p *problem) save(winner *paramstore.Winner, trials ...paramstore.Trial) {
	about := p.about
	about.Flops, about.Bytes = p.Flops, p.Bytes
	p.run.journal.add(paramstore.Update{Problem: about, Trials: trials, Winner: winner})
}

func (p *problem) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, text) {
		p.Notes = append(p.Notes, text)
	}
}
