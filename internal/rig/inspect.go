package rig

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/worker"
	"github.com/tuna-autotuner/tuna/kernels"
)

// InspectOptions says what to put into a run, and what to take out.
type InspectOptions struct {
	Data    map[string][]byte // replaces buffers' contents, before they are packed
	Read    []string          // buffers to return; those that the problem lacks are left out
	Repeats int               // runs on each of two streams, which must all agree to the bit
}

var inspections atomic.Int64

// Inspect verifies one config on a private copy of its problem.
func (r *Rig) Inspect(ctx context.Context, in *kernels.Instance, config rules.Values, o InspectOptions) (plan.Reading, map[string][]byte, error) {
	linked := r.linkAll(ctx, in, []rules.Values{config})[0]
	shared, err := r.problem(ctx, in)
	if err != nil {
		return plan.Reading{}, nil, err
	}
	open, setup := *shared, *shared.Setup
	setup.Key += fmt.Sprint(" inspection ", inspections.Add(1))
	open.Setup, open.Data = &setup, o.Data
	defer r.release(setup.Key)
	reading, reply, err := r.one(ctx, &open, linked, worker.Run{Read: o.Read, Repeats: o.Repeats})
	return reading, reply.Buffers, err
}

// Once verifies one config with a single launch in this process, where a profiler or a sanitizer
// can watch it. From then on the pool compiles with line information.
func Once(ctx context.Context, d cuda.Device, pool *compile.Pool, in *kernels.Instance, config rules.Values) (plan.Reading, error) {
	pool.Options = []string{"-lineinfo"}
	r := New(d, pool)
	linked := r.linkAll(ctx, in, []rules.Values{config})[0]
	open, err := r.problem(ctx, in)
	if err != nil {
		return plan.Reading{}, err
	}
	p, err := linked()
	if err != nil {
		return asReading(err)
	}
	var w worker.Worker
	defer w.Answer(worker.Request{})
	open.Watched = true
	if err := faultError(w.Answer(worker.Request{Open: open})); err != nil {
		return plan.Reading{}, setupError(err)
	}
	reply := w.Answer(worker.Request{Run: &worker.Run{Plans: []plan.Plan{p}}})
	if err := faultError(reply); err != nil {
		return asReading(err)
	}
	return reply.Readings[0], nil
}
