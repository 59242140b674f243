package runner

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/worker"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// InspectOptions says what to put into a run, and what to take out.
type InspectOptions struct {
	Data    map[string][]byte // replaces buffers' contents, before they are packed
	Read    []string          // buffers to return; those that the problem lacks are left out
	Repeats int               // runs on each of two streams, which must all agree to the bit
}

// inspections numbers the private copies, to give each a key of its own.
var inspections atomic.Int64

// Inspect verifies one config on a private copy of its problem.
func (r *Runner) Inspect(
	ctx context.Context, in *manifest.Instance, config rules.Values, o InspectOptions,
) (plan.Reading, map[string][]byte, error) {
	pending := r.startCompiling(ctx, in, config)[0]
	shared, err := r.problem(ctx, in)
	if err != nil {
		return plan.Reading{}, nil, err
	}
	setup := *shared.Setup
	setup.Key += fmt.Sprint(" inspection ", inspections.Add(1))
	defer r.release(setup.Key)
	private := &worker.Open{Device: shared.Device, Method: shared.Method, Tools: shared.Tools, Setup: &setup, Data: o.Data}
	reply, err := r.runAlone(ctx, private, pending, worker.Run{Launches: evaluate.ScreenLaunches, Read: o.Read, TwoStreams: o.Repeats})
	reading, err := readingOf(reply, err)
	return reading, reply.Buffers, err
}

// Once verifies one config with a single launch in this process, where a profiler or a sanitizer
// can watch it. From then on the pool compiles with line information.
func (b Backend) Once(ctx context.Context, d cuda.Device, in *manifest.Instance, config rules.Values) (plan.Reading, error) {
	b.Options = []string{"-lineinfo"}
	r := New(evaluate.NewCard(d), b.Pool) // only to compile: its worker never starts
	pending := r.startCompiling(ctx, in, config)[0]
	open, err := r.problem(ctx, in)
	if err != nil {
		return plan.Reading{}, err
	}
	compiled, err := pending()
	if err != nil {
		return plan.AsReading(err)
	}

	var w worker.Worker
	defer w.Answer(worker.Request{}) // releases the problem
	open.Watched = true
	if err := faultError(w.Answer(worker.Request{Open: open})); err != nil {
		return plan.Reading{}, setupError(err)
	}
	reply := w.Answer(worker.Request{Run: &worker.Run{Plans: []plan.Plan{compiled}, Launches: 1}})
	return readingOf(reply, faultError(reply))
}
