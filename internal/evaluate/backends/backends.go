// Package backends picks each kernel's backend, so that commands need not know which kinds of kernel there are.
package backends

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/evaluate/python"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Target is what the compiled code must run on.
type Target struct {
	Driver cuda.Version // 0 for any
	Kinds  []gpus.Spec
	Cards  []*evaluate.Card // those that will run it; none in a dry run

	Compilers *python.Compilers // set if some are at work already
}

// kind is one backend, and the kernels that it takes.
type kind struct {
	takes func(*manifest.Kernel) bool
	open  func(ctx context.Context, taken []*manifest.Kernel, target Target) (evaluate.Backend, error)
}

// kinds is searched in order. CUDA comes last, and takes the rest.
var kinds = []kind{{
	takes: func(k *manifest.Kernel) bool { return k.Python != nil },
	open: func(ctx context.Context, taken []*manifest.Kernel, target Target) (evaluate.Backend, error) {
		return python.Open(ctx, taken, target.Cards, target.Kinds, target.Compilers)
	},
}, {
	takes: func(*manifest.Kernel) bool { return true },
	open: func(ctx context.Context, taken []*manifest.Kernel, target Target) (evaluate.Backend, error) {
		var archs []int
		for _, kind := range target.Kinds {
			archs = append(archs, kind.Arch)
		}
		return runner.OpenBackendFor(ctx, taken, target.Driver, archs...)
	},
}}

func kindOf(k *manifest.Kernel) int {
	i := 0
	for !kinds[i].takes(k) {
		i++
	}
	return i
}

// Serve turns this process into a compiler or a worker if it was started as one. Call it first in
// main or TestMain.
func Serve() { runner.Serve() }

// set is the open backends, by their place in kinds.
type set map[int]evaluate.Backend

// Open returns one backend for all of the kernels. It opens only those that they need.
func Open(ctx context.Context, all []*manifest.Kernel, target Target) (evaluate.Backend, error) {
	taken := map[int][]*manifest.Kernel{}
	seen := map[*manifest.Kernel]bool{}
	for _, k := range all {
		if !seen[k] {
			seen[k] = true
			taken[kindOf(k)] = append(taken[kindOf(k)], k)
		}
	}
	opened := set{}
	for i, kind := range kinds {
		if taken[i] == nil {
			continue
		}
		backend, err := kind.open(ctx, taken[i], target)
		if err != nil {
			opened.Close()
			return nil, err
		}
		opened[i] = backend
	}
	return opened, nil
}

func (s set) Toolchain(k *manifest.Kernel) string { return s[kindOf(k)].Toolchain(k) }

func (s set) CompileSetup(ctx context.Context, arch int, in *manifest.Instance) error {
	return s[kindOf(in.Kernel)].CompileSetup(ctx, arch, in)
}

func (s set) Compile(ctx context.Context, arch int, in *manifest.Instance, config rules.Values) (plan.Resources, error) {
	return s[kindOf(in.Kernel)].Compile(ctx, arch, in, config)
}

func (s set) Compiled() (total int64) {
	for _, backend := range s {
		total += backend.Compiled()
	}
	return total
}

func (s set) Once(ctx context.Context, d cuda.Device, in *manifest.Instance, config rules.Values) (plan.Reading, error) {
	return s[kindOf(in.Kernel)].Once(ctx, d, in, config)
}

func (s set) NewRunner(card *evaluate.Card) evaluate.Runner {
	each := runners{}
	for i, backend := range s {
		each[i] = backend.NewRunner(card)
	}
	return each
}

func (s set) Close() {
	for _, backend := range s {
		backend.Close()
	}
}
