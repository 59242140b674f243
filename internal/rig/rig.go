// Package rig runs configs on one card: it compiles them, hands them to a worker process, and
// decides who is to blame when that dies.
//
// A failure that is a config's own comes back as a Reading. Anything else is an error, and says
// nothing about the config.
package rig

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tuna-autotuner/tuna/internal/child"
	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/worker"
)

const (
	role         = "worker"
	setupTimeout = 5 * time.Minute // for starting CUDA, and for a slow reference
)

// ErrMemory means that a problem does not fit on the card.
var ErrMemory = errors.New("not enough GPU memory")

// Serve turns this process into a compiler or a worker if it was started as one. Call it first in
// main or TestMain.
func Serve() {
	compile.Serve()
	child.Serve(role, new(worker.Worker).Answer)
}

// Rig is safe for concurrent use. Compilations run side by side, and the card takes one request at a time.
type Rig struct {
	Device  cuda.Device
	Timeout time.Duration // for one config's run, not counting its wait for the card

	pool     *compile.Pool
	problems sync.Map // *problem by *kernels.Instance
	turn     chan struct{}
	process  child.Process[worker.Request, worker.Reply]
	attached atomic.Bool
}

// New returns a rig, whose worker starts when it is first needed.
func New(d cuda.Device, pool *compile.Pool) *Rig {
	r := &Rig{Device: d, Timeout: 10 * time.Second, pool: pool, turn: make(chan struct{}, 1)}
	r.process.Role = role
	return r
}

// Close ends the worker.
func (r *Rig) Close() {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.process.Stop()
	r.attached.Store(false)
}

// Busy reports whether another process has a context on the card.
func (r *Rig) Busy() bool {
	ours := r.attached.Load()
	users := r.Device.Processes()
	return users > 1 || users == 1 && !ours && !r.attached.Load()
}

// call sends one request. Cancelling ctx kills the worker. Its deadline does not: the worker keeps
// that itself, between launches.
func (r *Rig) call(ctx context.Context, timeout time.Duration, request worker.Request) (worker.Reply, error) {
	if err := ctx.Err(); err != nil {
		return worker.Reply{}, err
	}
	killer, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			kill()
		}
	})()
	r.attached.Store(true)
	reply, err := r.process.Call(killer, timeout, request)
	if reply.Fault == worker.Dead {
		r.process.Stop()
	}
	r.attached.Store(r.process.Running())
	if err != nil {
		return reply, err
	}
	return reply, faultError(reply)
}

var errNotOpen = errors.New("the problem is not on the device")

// faultError makes a Rejection of the faults that a config can cause.
func faultError(reply worker.Reply) error {
	switch reply.Fault {
	case worker.None:
		return nil
	case worker.NotOpen:
		return errNotOpen
	case worker.NoMemory:
		return fmt.Errorf("%w: %s", ErrMemory, reply.Detail)
	case worker.Late:
		return context.DeadlineExceeded
	case worker.Tainted, worker.Dead:
		return &compile.Rejection{Failure: plan.FailRuntime, Detail: reply.Detail}
	}
	return errors.New(reply.Detail)
}

// run carries out a run, and opens its problem if the worker does not have it. A crash, a hang or
// damaged test data may be the doing of an earlier config, so it is a Rejection only if it happens
// again from a fresh start.
func (r *Rig) run(ctx context.Context, open *worker.Open, run *worker.Run) (reply worker.Reply, err error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return reply, ctx.Err()
	}
	run.Deadline, _ = ctx.Deadline()
	timeout := r.Timeout * time.Duration(len(run.Plans))
	if run.Recheck || run.Repeats > 0 {
		timeout = timeout*time.Duration(1+run.Rounds) + time.Minute // cuBLAS may have to load
	}
	key, rejection := open.Setup.Key, new(compile.Rejection)
	for range 2 {
		if err = errNotOpen; r.process.Running() {
			reply, err = r.call(ctx, timeout, worker.Request{Key: key, Run: run})
		}
		if errors.Is(err, errNotOpen) {
			if _, err = r.call(ctx, setupTimeout, worker.Request{Key: key, Open: open}); err != nil {
				return reply, setupError(err)
			}
			reply, err = r.call(ctx, timeout, worker.Request{Key: key, Run: run})
		}
		if errors.Is(err, child.ErrTimeout) {
			err = &compile.Rejection{Failure: plan.FailTimeout, Detail: "running: " + err.Error()}
		} else if errors.Is(err, child.ErrCrashed) {
			err = &compile.Rejection{Failure: plan.FailRuntime, Detail: "running: " + err.Error()}
		}
		if !errors.As(err, &rejection) && !errors.Is(err, child.ErrKilled) {
			break
		}
	}
	return reply, err
}

// setupError keeps a fault of the setup from being taken for a config's.
func setupError(err error) error {
	if rejection := new(compile.Rejection); errors.As(err, &rejection) {
		err = errors.New(rejection.Detail)
	}
	return fmt.Errorf("preparing the test data and the reference: %w", err)
}

func (r *Rig) release(key string) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if r.process.Running() {
		_, _ = r.call(context.Background(), setupTimeout, worker.Request{Key: key}) // a dead worker holds nothing
	}
}
