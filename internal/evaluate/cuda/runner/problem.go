package runner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/worker"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

var toolsUnit = &plan.Unit{
	Options: []string{"-std=c++17", "--minimal"},
	Source: &plan.Source{
		Name:  "tools.cu",
		Files: map[string]string{"tools.cu": worker.ToolsSource},
		Hash:  fmt.Sprintf("%x", sha256.Sum256([]byte(worker.ToolsSource))),
	},
}

// problem is an instance's setup, compiled when it is first wanted.
type problem struct {
	sync.Mutex
	open *worker.Open
}

// problem returns the request that opens an instance in the worker.
func (r *Runner) problem(ctx context.Context, in *manifest.Instance) (*worker.Open, error) {
	entry, _ := r.problems.LoadOrStore(in, new(problem))
	p := entry.(*problem)
	p.Lock()
	defer p.Unlock()
	if p.open != nil {
		return p.open, nil
	}
	open, err := r.compileProblem(ctx, in)
	if input.IsMistake(err) {
		return nil, err // it points into the manifest, and needs no more said
	}
	if err != nil {
		return nil, setupError(err)
	}
	p.open = open
	return open, nil
}

func (r *Runner) compileProblem(ctx context.Context, in *manifest.Instance) (*worker.Open, error) {
	device := r.card.Device
	waitForTools := inBackground(func() ([]byte, error) {
		launches := []plan.Launch{{Unit: toolsUnit, Entry: "fill"}} // any entry brings the whole cubin
		_, err := r.pool.Link(ctx, device.Arch, launches)
		return launches[0].Cubin, err
	})
	setup, err := compileSetup(ctx, r.pool, device.Arch, in)
	tools, toolsErr := waitForTools()
	if err != nil {
		return nil, err
	}
	return &worker.Open{Device: device.Index, Method: evaluate.TheMethod, Tools: tools, Setup: setup}, toolsErr
}

// Release frees what a problem holds on the device.
func (r *Runner) Release(in *manifest.Instance) {
	entry, found := r.problems.LoadAndDelete(in)
	if !found {
		return
	}
	p := entry.(*problem)
	p.Lock()
	defer p.Unlock()
	if p.open != nil {
		r.release(p.open.Setup.Key)
	}
}

// pendingPlan waits until a config is compiled. It may be called again.
type pendingPlan func() (plan.Plan, error)

// startCompiling compiles configs side by side, while the caller goes on.
func (r *Runner) startCompiling(ctx context.Context, in *manifest.Instance, configs ...rules.Values) []pendingPlan {
	pending := make([]pendingPlan, len(configs))
	for i, config := range configs {
		pending[i] = inBackground(func() (plan.Plan, error) {
			compiled, _, err := compileConfig(ctx, r.pool, r.card.Device.Arch, in, config)
			return compiled, err
		})
	}
	return pending
}

// inBackground starts f, and returns a function that waits for its results.
func inBackground[T any](f func() (T, error)) func() (T, error) {
	wait := sync.OnceValues(f)
	go func() { _, _ = wait() }()
	return wait
}
