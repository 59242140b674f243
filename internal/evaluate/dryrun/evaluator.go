// Package dryrun tries configs by compiling them, which needs no GPU. Nothing is timed or stored.
package dryrun

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/tuner"
)

// Evaluator gives readings that have no samples: only a failure, or what the code uses.
type Evaluator struct {
	Backend evaluate.Backend
	Cores   int
}

var _ tuner.Evaluator = Evaluator{}

// Try compiles a task's setup and its configs, side by side.
func (e Evaluator) Try(ctx context.Context, t *tuner.Task, configs []rules.Values, _ float64) ([]plan.Reading, error) {
	arch := t.About.GPU.Arch
	readings := make([]plan.Reading, len(configs))
	errs := make([]error, len(configs))
	var group errgroup.Group
	group.SetLimit(e.Cores)
	group.Go(func() error { return e.Backend.CompileSetup(ctx, arch, t.Instance) })
	for i, config := range configs {
		group.Go(func() error {
			uses, err := e.Backend.Compile(ctx, arch, t.Instance, config)
			readings[i], errs[i] = plan.AsReading(err)
			readings[i].Uses = uses
			return errs[i]
		})
	}
	err := group.Wait()
	if unfinished := slices.IndexFunc(errs, func(err error) bool { return err != nil }); unfinished >= 0 {
		readings = readings[:unfinished]
	}
	return readings, err
}

// Race refuses, since there is nothing to take times on.
func (Evaluator) Race(context.Context, *tuner.Task, []rules.Values, int) (tuner.Rounds, error) {
	return tuner.Rounds{}, errors.New("a dry run cannot time configs")
}

// Busy is false, since no card is used.
func (Evaluator) Busy() bool { return false }

// Release has nothing to free.
func (Evaluator) Release(*tuner.Task) {}
