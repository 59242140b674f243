// Package tuner searches problems side by side, stores every trial, and picks each winner in the
// finals, which time the best configs again, together. It knows no kernel and no GPU, only an Evaluator.
//
// The store is its only state: the same call again resumes, and repeats no stored trial.
package tuner

import (
	"context"
	"time"

	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// Options steer a run.
type Options struct {
	Strategy    string
	Seed        uint64
	Trials      int       // for each problem, stored ones included; 0 goes on until progress ends
	Deadline    time.Time // zero for none
	AnyWinner   bool      // with a Deadline, the first config that passes the long check wins, provisionally
	Retime      bool
	RetryFailed bool
	Parallel    int          // problems searched side by side
	Cores       int          // configs that can compile at once
	Observe     func(Result) // if set, it is told of every step, by one goroutine
}

// Result is how a task stands.
type Result struct {
	Task         *Task
	Winner       *paramstore.Winner // the best that the task allows, or nil
	Trials, New  int                // distinct configs: stored, and added by this run
	Failed       int
	BestUS       float64 // the fastest screening so far
	Flops, Bytes float64
	Progress     float64 // an estimate, from 0 to 1
	Done         bool
	Failures     []paramstore.Trial // this run's
	Notes        []string           // what a reader of the result should know
	Err          error              // why the task ended short, or has no winner
}

// Run tunes tasks and returns a result for each, in order. Tasks with one key are tuned once. One
// task's error does not stop the rest; Run's own is the store's or the context's, and whatever was
// measured before it is stored.
func Run(ctx context.Context, store *paramstore.Store, cards []Card, tasks []*Task, o Options) ([]Result, error) {
	// An unknown strategy is refused once here, and not by every problem.
	if _, err := search.New(o.Strategy, search.NewSpace(nil, nil), 0); err != nil {
		return nil, err
	}
	stored, err := storedProblems(store, tasks)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	o.Parallel = max(o.Parallel, 1)
	o.Cores = max(o.Cores, 1)
	r := &run{
		Options: o,
		began:   time.Now(),
		cards:   cards,
		load:    map[*Card]int{},
		journal: openJournal(store, cancel),
	}
	problems := r.problemsOf(tasks, stored)
	r.start(problems)
	r.schedule(ctx)
	for _, p := range r.pending { // which were interrupted
		p.compiled.stop()
	}

	err = r.journal.close()
	if err == nil && len(r.pending) > 0 {
		err = context.Cause(ctx)
	}
	return resultsOf(tasks, problems), err
}

// resultsOf credits a problem's work to the first task that asked for it, so that totals count it once.
func resultsOf(tasks []*Task, problems []*problem) []Result {
	results := make([]Result, len(tasks))
	for i, p := range problems {
		result := p.published
		if p.Task != tasks[i] {
			result.Task = tasks[i]
			result.New = 0
			result.Failures = nil
			result.Notes = nil
		}
		results[i] = result
	}
	return results
}
