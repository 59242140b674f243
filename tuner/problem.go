package tuner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// problem is a task under way.
type problem struct {
	run    *run
	stored paramstore.Problem // as the run found it
	about  paramstore.Problem
	card   *Card

	// The scheduler's.
	shown      Result
	out        bool
	wave       int
	neighbours []*neighbour
	nextLesson int

	// The step's.
	Result
	held    *paramstore.Winner // the store's, if it is of this build and still legal
	space   *search.Space
	search  *search.Search
	trials  []trial        // in the order first stored
	place   map[string]int // in trials, by config
	queue   []rules.Values // to try before the search is asked for more
	changed bool           // this run has measured something
	spent   bool           // the space has nothing new
	late    bool           // the deadline has cut a batch short
	strikes int            // errors in a row
}

func newProblem(r *run, t *Task, stored paramstore.Problem) *problem {
	p := &problem{run: r, stored: stored, about: t.About, Result: Result{Task: t, Flops: t.About.Flops, Bytes: t.About.Bytes}}
	if stored.Build == t.About.Build {
		p.Trials, p.Failed = stored.Trials, stored.Failed
		if stored.Flops > 0 || stored.Bytes > 0 {
			p.Flops, p.Bytes = stored.Flops, stored.Bytes
		}
	}
	if w := stored.Winner; w != nil && w.Build == t.About.Build && t.Legal(w.Config) {
		if p.held = w; !t.Restricted {
			p.Winner = w
		}
	}
	p.shown = p.Result
	return p
}

// alreadyDone finishes a problem whose record shows that nothing is left to do, without reading a trial.
func (p *problem) alreadyDone() bool {
	o := p.run.Options
	if o.Trials == 0 || p.Trials < o.Trials || o.RetryFailed && p.Failed > 0 || !p.decided() || p.Winner.Busy {
		return false
	}
	if p.about.Name != p.stored.Name || p.about.Count != p.stored.Count {
		p.save(nil)
	}
	p.Done, p.Progress = true, 1
	return true
}

// decided reports whether the winner has been raced against all that is stored.
func (p *problem) decided() bool {
	w, best := p.Winner, p.stored.Best
	if w == nil || best == nil || best.At.After(w.At) || p.changed || p.run.Retime {
		return false
	}
	return w.Trials == p.Trials || w.Trials == p.considered()
}

// considered counts the trials, less the faster ones that a restriction hides. A winner that notes
// this count is raced again once the restriction is lifted.
func (p *problem) considered() int {
	count := p.Trials
	for _, t := range p.trials {
		if p.Task.Restricted && t.point == nil && cost(t.Trial) < p.BestUS {
			count--
		}
	}
	return count
}

// step tries one batch or, when the search is over, runs the finals.
func (p *problem) step(ctx context.Context, lesson []excerpt, searchEnds time.Time) {
	if p.Err == nil && p.search == nil && !passed(p.run.Deadline) {
		p.Err = p.open()
	}
	if p.Winner == nil {
		searchEnds = p.run.Deadline
	}
	if p.Err == nil && !passed(searchEnds) && p.searching() {
		if p.Err = p.learn(lesson); p.Err == nil {
			p.screen(ctx, searchEnds)
		}
		return
	}
	if p.Err == nil && p.search != nil {
		p.Err = p.finals(ctx)
	}
	if ctx.Err() != nil {
		p.Err = nil
		return
	}
	if p.Err == nil && p.Winner == nil {
		p.Err = p.whyNoWinner()
	}
	p.close()
}

// open tells a new search all that is stored, and where to start.
func (p *problem) open() (err error) {
	if p.space, err = p.Task.Space(); err != nil {
		return err
	}
	stored, err := p.run.journal.store.Trials(p.about.Key, p.about.Build)
	if err != nil {
		return err
	}
	if p.search, err = search.New(p.run.Strategy, p.space, p.run.Seed); err != nil {
		return err
	}
	p.place, p.Trials, p.Failed = map[string]int{}, 0, 0
	for _, t := range stored {
		switch point := p.remember(t); {
		case point == nil:
		case t.Failure != "" && p.run.RetryFailed:
			p.queue = append(p.queue, t.Config)
		default:
			p.search.Tell(search.Result{Point: point, Time: cost(t)})
		}
	}
	if p.held != nil && p.fails(p.held.Config) {
		p.held, p.Winner = nil, nil
	} else if p.held != nil && p.allows(p.held.Config) {
		p.Winner = p.held
	}
	starts := []rules.Values{p.Task.Default}
	if old := p.stored.Winner; old != nil {
		starts = slices.Insert(starts, 0, old.Config)
		if old.Build.Source != p.about.Build.Source {
			p.note("the stored winner is stale, because the source has changed; it is tried first")
		} else if old.Build != p.about.Build {
			p.note("the stored winner is stale, because NVRTC was %s and is now %s; it is tried first", old.Build.NVRTC, p.about.Build.NVRTC)
		}
	}
	for _, config := range starts {
		if point := p.translate(config); config != nil && point != nil {
			p.search.Start(point)
		}
	}
	p.save(nil)
	return nil
}

// close shows a problem as done only once it is on disk.
func (p *problem) close() {
	if p.search != nil {
		p.search.Close()
		p.card.Release(p.Task)
	}
	if p.changed || p.held != p.stored.Winner {
		if err := p.run.journal.flush(); err != nil {
			p.Err = err
		}
	}
	p.space, p.search, p.trials, p.place = nil, nil, nil, nil
	p.Done, p.Progress = true, 1
}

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
