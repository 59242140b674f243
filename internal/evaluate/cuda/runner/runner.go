// Package runner runs configs on one card: it compiles them, hands them to a worker process, and
// decides who is to blame when that dies.
//
// A failure that is a config's own comes back as a Reading. Anything else is an error, and says
// nothing about the config.
package runner

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/worker"
	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/gpu/clock"
	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
)

const (
	role         = "worker"
	setupTimeout = 5 * time.Minute // for starting CUDA, and for a slow reference
)

// Serve turns this process into a compiler or a worker if it was started as one. Call it first in
// main or TestMain.
func Serve() {
	compile.Serve()
	child.Serve(role, new(worker.Worker).Answer)
}

// Runner is safe for concurrent use. Compilations run side by side, and the card takes one request at a time.
type Runner struct {
	Timeout time.Duration // for one config's run, not counting its wait for the card

	pool     *compile.Pool
	problems sync.Map // *problem by *manifest.Instance
	card     *evaluate.Card

	// These belong to whoever has the card's turn.
	process child.Process[worker.Request, worker.Reply]
	counted bool // the card knows of the worker
}

// New returns a runner, whose worker starts when it is first needed.
func New(card *evaluate.Card, pool *compile.Pool) *Runner {
	r := &Runner{Timeout: 10 * time.Second, pool: pool, card: card}
	r.process.Program = child.Copy(role)
	r.process.WithTimeout = clock.WithTimeout
	return r
}

// Close ends the worker.
func (r *Runner) Close() {
	_ = r.card.TakeTurn(context.Background())
	defer r.card.EndTurn()
	r.process.Stop()
	r.countWorker(false)
}

// countWorker tells the card whether the worker is on it, so that it is not taken for a stranger.
func (r *Runner) countWorker(running bool) {
	switch {
	case running && !r.counted:
		r.card.AddWorkers(1)
	case !running && r.counted:
		r.card.AddWorkers(-1)
	}
	r.counted = running
}

// send makes one request. Cancelling ctx kills the worker. Its deadline does not: the worker keeps
// that itself, between launches, and so keeps its problems too.
func (r *Runner) send(ctx context.Context, timeout time.Duration, request worker.Request) (worker.Reply, error) {
	if err := ctx.Err(); err != nil {
		return worker.Reply{}, err
	}
	ctx, stop := withoutDeadline(ctx)
	defer stop()
	r.countWorker(true)
	reply, err := r.process.Call(ctx, timeout, request)
	if reply.Fault == worker.Dead {
		r.process.Stop()
	}
	r.countWorker(r.process.Running())
	if err != nil {
		return reply, err
	}
	return reply, faultError(reply)
}

// withoutDeadline returns a context that ends if parent is cancelled, but not at its deadline.
func withoutDeadline(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stopWatching := context.AfterFunc(parent, func() {
		if errors.Is(parent.Err(), context.Canceled) {
			cancel()
		}
	})
	return ctx, func() {
		stopWatching()
		cancel()
	}
}

// run carries out a run, and returns a Rejection if one of its plans is at fault. A crash, a hang or
// damaged test data may be the doing of an earlier config, so it counts only if it happens again
// from a fresh start.
func (r *Runner) run(ctx context.Context, open *worker.Open, run worker.Run) (worker.Reply, error) {
	if err := r.card.TakeTurn(ctx); err != nil {
		return worker.Reply{}, err
	}
	defer r.card.EndTurn()
	run.Deadline, _ = ctx.Deadline()
	reply, err := r.openAndRun(ctx, open, &run)
	if isRejection(err) || errors.Is(err, child.ErrKilled) {
		return r.openAndRun(ctx, open, &run)
	}
	return reply, err
}

// openAndRun opens the problem only if the worker turns out not to have it.
func (r *Runner) openAndRun(ctx context.Context, open *worker.Open, run *worker.Run) (worker.Reply, error) {
	request := worker.Request{Key: open.Setup.Key, Run: run}
	if r.process.Running() {
		reply, err := r.send(ctx, r.timeoutFor(run), request)
		if !errors.Is(err, errNotOpen) {
			return reply, blameRun(err)
		}
	}
	if _, err := r.send(ctx, setupTimeout, worker.Request{Key: open.Setup.Key, Open: open}); err != nil {
		return worker.Reply{}, setupError(err)
	}
	reply, err := r.send(ctx, r.timeoutFor(run), request)
	return reply, blameRun(err)
}

func (r *Runner) timeoutFor(run *worker.Run) time.Duration {
	timeout := r.Timeout * time.Duration(len(run.Plans))
	if run.Final || run.TwoStreams > 0 {
		return timeout*time.Duration(1+run.Rounds) + time.Minute // cuBLAS may have to load
	}
	const slack = 4
	return timeout + time.Duration(min(slack*float64(run.Launches)*float64(run.PerLaunch), math.MaxInt64/2))
}

func (r *Runner) release(key string) {
	_ = r.card.TakeTurn(context.Background())
	defer r.card.EndTurn()
	if r.process.Running() {
		_, _ = r.send(context.Background(), setupTimeout, worker.Request{Key: key}) // a dead worker holds nothing
	}
}
