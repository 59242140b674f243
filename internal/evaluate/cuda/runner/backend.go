package runner

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Backend compiles CUDA through NVRTC, or nvcc.
type Backend struct{ *compile.Pool }

// OpenBackend starts the compilers, with an NVRTC that suits the driver and every one of archs.
func OpenBackend(driver cuda.Version, archs ...int) (Backend, error) {
	nvrtc, err := cuda.FindNVRTC(driver, archs...)
	if err != nil {
		return Backend{}, err
	}
	pool, err := compile.NewPool(nvrtc)
	return Backend{Pool: pool}, err
}

// OpenBackendFor is OpenBackend, with nvcc too if one of the kernels needs it.
func OpenBackendFor(ctx context.Context, all []*manifest.Kernel, driver cuda.Version, archs ...int) (Backend, error) {
	b, err := OpenBackend(driver, archs...)
	if err == nil && slices.ContainsFunc(all, (*manifest.Kernel).NeedsNVCC) {
		err = b.UseNVCC(ctx, driver, archs...)
	}
	return b, err
}

// Toolchain returns the version of the kernel's compiler.
func (b Backend) Toolchain(k *manifest.Kernel) string { return b.Version(k.NeedsNVCC()) }

// NewRunner implements evaluate.Backend.
func (b Backend) NewRunner(card *evaluate.Card) evaluate.Runner { return New(card, b.Pool) }

// CompileSetup implements evaluate.Backend.
func (b Backend) CompileSetup(ctx context.Context, arch int, in *manifest.Instance) error {
	_, err := compileSetup(ctx, b.Pool, arch, in)
	return err
}

// Compile implements evaluate.Backend.
func (b Backend) Compile(ctx context.Context, arch int, in *manifest.Instance, config rules.Values) (plan.Resources, error) {
	_, used, err := compileConfig(ctx, b.Pool, arch, in, config)
	return used, err
}

// compileSetup returns what all of a problem's configs share, ready to run.
func compileSetup(ctx context.Context, pool *compile.Pool, arch int, in *manifest.Instance) (*plan.Setup, error) {
	setup, err := in.Setup()
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	for _, phase := range []plan.Plan{setup.Draw, setup.Prepare, setup.Reference} {
		group.Go(func() error {
			_, err := link(ctx, pool, arch, in.GPU, phase.Launches)
			return err
		})
	}
	return setup, group.Wait()
}

// compileConfig returns a config's plan, ready to run, and the most that any of its launches uses.
func compileConfig(
	ctx context.Context, pool *compile.Pool, arch int, in *manifest.Instance, config rules.Values,
) (plan.Plan, plan.Resources, error) {
	call, err := legalPlan(in, config)
	if err != nil {
		return plan.Plan{}, plan.Resources{}, &plan.Rejection{Failure: plan.FailInvalid, Detail: err.Error()}
	}
	most, err := link(ctx, pool, arch, in.GPU, call.Launches)
	if err == nil && call.Reference != nil {
		_, err = link(ctx, pool, arch, in.GPU, call.Reference.Launches)
	}
	return *call, most, err
}

// link compiles launches for arch, and checks them against a card's limits. It returns the most that
// any of them uses. Only the compiler knows some of that, so no constraint could have ruled it out.
func link(ctx context.Context, pool *compile.Pool, arch int, gpu gpus.Spec, launches []plan.Launch) (plan.Resources, error) {
	var most plan.Resources
	used, err := pool.Link(ctx, arch, launches)
	for i, u := range used {
		shared := int(launches[i].Shared) + u.StaticShared
		most = most.Max(plan.Resources{Registers: u.Registers, SharedBytes: shared, SpillBytes: u.SpillBytes})
		err = cmp.Or(err, compile.CheckLaunch(launches[i], u, gpu))
	}
	return most, err
}

func legalPlan(in *manifest.Instance, config rules.Values) (*plan.Plan, error) {
	if err := in.Check(config); err != nil {
		return nil, err
	}
	return in.Plan(config)
}
