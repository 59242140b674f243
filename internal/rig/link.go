package rig

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/worker"
	"github.com/tuna-autotuner/tuna/kernels"
)

var tools = &plan.Unit{Options: []string{"-std=c++17", "--minimal"}, Source: &plan.Source{
	Name: "tools.cu", Files: map[string]string{"tools.cu": worker.ToolsSource}, Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(worker.ToolsSource))),
}}

// problem is an instance's setup, compiled when it is first wanted.
type problem struct {
	sync.Mutex
	open *worker.Open
}

func (r *Rig) problem(ctx context.Context, in *kernels.Instance) (*worker.Open, error) {
	entry, _ := r.problems.LoadOrStore(in, new(problem))
	p := entry.(*problem)
	p.Lock()
	defer p.Unlock()
	if p.open != nil {
		return p.open, nil
	}
	setup, err := in.Setup()
	if err != nil {
		return nil, err
	}
	own := []plan.Launch{{Unit: tools, Entry: "fill"}}
	var group errgroup.Group
	for _, launches := range [][]plan.Launch{own, setup.Draw.Launches, setup.Prepare.Launches, setup.Reference.Launches} {
		group.Go(func() error {
			_, err := r.pool.Link(ctx, r.Device.Arch, launches)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, setupError(err)
	}
	p.open = &worker.Open{Device: r.Device.Index, Tools: own[0].Cubin, Setup: setup}
	return p.open, nil
}

// Release frees what a problem holds on the device.
func (r *Rig) Release(in *kernels.Instance) {
	if entry, found := r.problems.LoadAndDelete(in); found {
		p := entry.(*problem)
		p.Lock()
		defer p.Unlock()
		if p.open != nil {
			r.release(p.open.Setup.Key)
		}
	}
}

// link returns a config's plan, compiled for the card that is present.
func (r *Rig) link(ctx context.Context, in *kernels.Instance, config rules.Values) (plan.Plan, error) {
	p, err := in.Plan(config)
	if broken := in.Check(config); broken != nil {
		err = broken
	}
	if err != nil {
		return plan.Plan{}, &compile.Rejection{Failure: plan.FailInvalid, Detail: err.Error()}
	}
	used, err := r.pool.Link(ctx, r.Device.Arch, p.Launches)
	for i, u := range used {
		if shared := p.Launches[i].Shared + int64(u.StaticShared); shared > int64(in.GPU.MaxShared) {
			err = &compile.Rejection{Failure: plan.FailRuntime, Detail: fmt.Sprintf(
				"launch %s needs %d bytes of shared memory, and the card has %d", p.Launches[i].Name, shared, in.GPU.MaxShared)}
		}
	}
	return *p, err
}

// linkAll starts to compile configs side by side. Each function waits for one.
func (r *Rig) linkAll(ctx context.Context, in *kernels.Instance, configs []rules.Values) []func() (plan.Plan, error) {
	linked := make([]func() (plan.Plan, error), len(configs))
	for i, config := range configs {
		linked[i] = sync.OnceValues(func() (plan.Plan, error) { return r.link(ctx, in, config) })
		go func() { _, _ = linked[i]() }()
	}
	return linked
}

// asReading turns a Rejection into a reading, and leaves other errors as they are.
func asReading(err error) (plan.Reading, error) {
	if rejection := new(compile.Rejection); errors.As(err, &rejection) {
		return plan.Reading{Failure: rejection.Failure, Detail: rejection.Detail}, nil
	}
	return plan.Reading{}, err
}
