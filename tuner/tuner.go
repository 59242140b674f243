// Package tuner searches problems side by side, stores every trial, and picks each winner by timing
// the best configs again, together. It knows no kernel and no GPU, only an Evaluator.
//
// The store is its only state: the same call again resumes, and repeats no stored trial.
package tuner

import (
	"context"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// Task is one problem on one kind of card.
type Task struct {
	About      paramstore.Problem // the descriptive fields, and the Build to tune
	Instance   *kernels.Instance  // for the evaluator; a replay has none
	Default    rules.Values       // nil if there is none
	Space      func() (*search.Space, error)
	Restricted bool                    // Space leaves out configs at the user's wish
	Legal      func(rules.Values) bool // whether a config can run, restricted or not
}

// Evaluator runs configs. Its methods are called from several goroutines, but from one at a time
// for a task. A failure that is a config's own is a reading; anything else is an error.
type Evaluator interface {
	// Try verifies and screens configs. It may cut short one that is clearly slower than bestUS,
	// which is 0 at first. With an error it returns the readings that it has finished.
	Try(ctx context.Context, t *Task, configs []rules.Values, bestUS float64) ([]plan.Reading, error)
	// Race verifies configs and takes one sample of each in every round.
	Race(ctx context.Context, t *Task, configs []rules.Values, rounds int) (Heat, error)
	// Busy reports whether another process is using the card.
	Busy() bool
	// Release frees what a finished task holds.
	Release(t *Task)
}

// Heat is the outcome of one Race.
type Heat struct {
	Readings     []plan.Reading
	Cublas       []float64 // nil where there is nothing to compare with
	Flops, Bytes float64   // of one call; 0 if unknown
}

// Card is an evaluator and what it stands for. Cards of one kind share that kind's tasks.
type Card struct {
	Evaluator
	GPU          gpus.Spec
	UUID, Driver string
}

// Options steer a run.
type Options struct {
	Strategy    string
	Seed        uint64
	Trials      int       // for each problem, stored ones included; 0 goes on until progress ends
	Deadline    time.Time // zero for none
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
	if _, err := search.New(o.Strategy, search.NewSpace(nil, nil), 0); err != nil {
		return nil, err
	}
	stored, err := store.Problems()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	o.Parallel, o.Cores = max(o.Parallel, 1), max(o.Cores, 1)
	r := &run{Options: o, began: time.Now(), cards: cards, load: map[*Card]int{}, journal: openJournal(store, cancel)}
	problems := r.enrol(tasks, stored)
	r.schedule(ctx)
	cancel(r.journal.close())

	results := make([]Result, len(tasks))
	for i, p := range problems {
		if results[i] = p.shown; p.Task != tasks[i] {
			results[i].Task, results[i].New, results[i].Failures, results[i].Notes = tasks[i], 0, nil, nil
		}
	}
	if err := r.journal.flush(); err != nil || len(r.pending) == 0 {
		return results, err
	}
	return results, context.Cause(ctx)
}
