// Package tuning does all that `tuna tune` does short of printing its results. It turns a shapes
// file or recordings into the tuner's tasks, and finds the cards to run them on.
package tuning

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/backends"
	"github.com/tuna-autotuner/tuna/internal/evaluate/python"
	"github.com/tuna-autotuner/tuna/internal/prior"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// Request says what to tune, where, and for how long.
type Request struct {
	Shapes     *shapes.File // nil replays every recording that Sets selects
	ShapesPath string       // as the user typed it
	Sets       []string     // NAME=V[,V...]; Shapes has them applied already
	Shard      Shard

	GPU       string // names, indexes or UUIDs, or "all"
	AllowBusy bool
	Server    int    // the pid of a server that holds the card and waits for this tune, or 0
	Replay    string // a recording or a folder of them, to take times from in place of a card
	DryRun    bool

	Prior   *prior.Prior // the user's, or nil
	NoPrior bool         // leaves out the shipped one

	Widen     bool              // a recorded kernel with an autotuner also tries the products of its author's values
	Compilers *python.Compilers // set if some are at work on the recorded kernels already

	Store   string
	Options tuner.Options // Start sets Deadline, Parallel and Cores
	Began   time.Time     // the budget also pays for reading the shapes
	Budget  time.Duration // 0 for none

	// Note is told what a user should know along the way, by one goroutine at a time.
	Note func(format string, args ...any)
}

// Run is a request whose tasks are known, and whose compilers and cards are ready.
type Run struct {
	Request
	Kinds []gpus.Spec // the kinds of card; each has its own tasks
	Tasks []*tuner.Task
	Load  evaluate.Load // of a card that was busy at the start, if AllowBusy let one be used

	cards   []tuner.Card
	runners []evaluate.Runner
	backend evaluate.Backend // nil in a replay, as is meter
	meter   *meter
}

// CheckPlace returns what would stop any run on those cards and that store. A program may take long to record.
func CheckPlace(gpu, store string, dryRun bool) error {
	if dryRun {
		for word := range strings.SplitSeq(gpu, ",") {
			if _, err := kindsNamed(word); err != nil {
				return err
			}
		}
		return nil
	}
	if _, err := evaluate.Choose(gpu); err != nil {
		return err
	}
	if _, err := paramstore.VersionOf(store); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err := os.Stat(filepath.Dir(store))
	return err
}

// Start prepares a run. The caller then calls Tune, or Compile for a dry run, and lastly Close.
func Start(ctx context.Context, request Request) (*Run, error) {
	r := &Run{Request: request}
	r.Options.Cores = runtime.GOMAXPROCS(0)
	if r.Budget > 0 {
		r.Options.Deadline = r.Began.Add(r.Budget)
	}
	switch {
	case r.Replay != "":
		return r, r.startReplay()
	case r.DryRun:
		return r, r.startDryRun(ctx)
	}
	return r, r.startOnCards(ctx)
}

// Tune searches every task and returns a result for each. If ctx ends first, it returns the results
// so far along with the error, and all of their trials are stored.
func (r *Run) Tune(ctx context.Context, observe func(tuner.Result)) ([]tuner.Result, error) {
	store, err := paramstore.Open(r.Store, paramstore.Options{})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	if len(r.Tasks) == 0 {
		r.Note("shard %v has no problems", r.Shard)
	}
	r.recordUses()
	options := r.Options
	options.Observe = observe
	return r.tuneInTurn(ctx, store, options)
}

// recordUses has the store remember which model each problem is for, so that a report can total it.
func (r *Run) recordUses() {
	if r.Shapes == nil {
		return
	}
	model := r.Shapes.Model()
	for _, task := range r.Tasks {
		task.About.Uses = []paramstore.Use{{Model: model, Layer: task.About.Name, Count: task.About.Count}}
	}
}

// Close stops the run's workers and compilers, and notes what it cost.
func (r *Run) Close() {
	for _, runner := range r.runners {
		runner.Close()
	}
	if r.backend == nil {
		return
	}
	// A child's memory can be seen only while it lives, and its CPU time only once it has ended.
	peakBytes := r.meter.stop()
	r.backend.Close()
	r.Note("%d cubins compiled; %.1f s of wall time, %.1f s of CPU; peak memory %d MiB",
		r.backend.Compiled(), time.Since(r.Began).Seconds(), cpuTime().Seconds(), peakBytes>>20)
}

// Name stands for a task in a line of text.
func (r *Run) Name(task *tuner.Task) string {
	name := strings.TrimSpace(task.About.Name + " " + ProblemText(task.About))
	if len(r.Kinds) > 1 {
		name += " on " + task.About.GPU.Name
	}
	return name
}

// ProblemText writes a problem in its manifest's order.
func ProblemText(p paramstore.Problem) string {
	if p.Rules == nil {
		return p.Values.String()
	}
	return strings.Join(ProblemPairs(p), " ")
}

// ProblemPairs returns NAME=VALUE for each key of a problem that has rules, in its manifest's order.
func ProblemPairs(p paramstore.Problem) []string {
	return rules.Pairs(p.Values, p.Rules.Keys())
}

// shardJobs returns this shard's part of the shapes file.
func (r *Run) shardJobs() []shapes.Job {
	return shareOf(r.Shard, slices.Clone(r.Shapes.Jobs), func(job shapes.Job) string {
		return job.Kernel.Name + " " + job.Problem.String()
	})
}

// openBackend starts the compilers for r.Kinds, and gives every job to each kind as a task.
func (r *Run) openBackend(ctx context.Context, cards []*evaluate.Card) error {
	target := backends.Target{Cards: cards, Kinds: r.Kinds, Compilers: r.Compilers}
	if len(cards) > 0 {
		target.Driver = cards[0].Device.Driver
	}
	jobs := r.shardJobs()
	backend, err := backends.Open(ctx, shapes.Kernels(jobs), target)
	if err != nil {
		return err
	}
	r.backend = backend
	r.meter = startMeter()
	for _, job := range jobs {
		for _, kind := range r.Kinds {
			task := tuner.NewTask(job.Kernel, job.Problem, job.Only, kind, backend.Toolchain(job.Kernel))
			task.About.Name = job.Name
			task.About.Count = job.Count
			r.searchAuthorsConfigs(task, job.Only)
			r.Tasks = append(r.Tasks, task)
		}
	}
	return nil
}
