// Package evaluate says what it takes to try a config. Each folder below it is one way to do so.
//
// A failure that is a config's own comes back as a Reading or a *plan.Rejection. Any other error
// says nothing about the config, and so is never stored.
package evaluate

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Backend compiles one kind of kernel, which needs no GPU, and makes the runners that do need one.
// It is safe for concurrent use. arch is the card's that will run the code, which under
// "verify --as" is not the instance's.
type Backend interface {
	// Toolchain names the compiler's version. A winner from another is stale.
	Toolchain(k *manifest.Kernel) string
	// CompileSetup compiles what all of a problem's configs share, such as its reference.
	CompileSetup(ctx context.Context, arch int, in *manifest.Instance) error
	// Compile puts a config's code in the cache, and returns the most that any of its launches uses.
	Compile(ctx context.Context, arch int, in *manifest.Instance, config rules.Values) (plan.Resources, error)
	// Compiled counts the compilations that were not found in the cache.
	Compiled() int64
	// Once verifies a config with a single launch, where a profiler or a sanitizer can watch it.
	Once(ctx context.Context, d cuda.Device, in *manifest.Instance, config rules.Values) (plan.Reading, error)
	NewRunner(card *Card) Runner
	Close()
}

// Runner runs configs on one card, and compiles them if need be. It is safe for concurrent use.
// With an error, Verify and Screen return the readings of the configs before it.
type Runner interface {
	// Verify checks configs against the reference, with every check that a tune makes of a winner.
	Verify(ctx context.Context, in *manifest.Instance, configs []rules.Values, o VerifyOptions) ([]plan.Reading, error)
	// Screen verifies configs and takes a few samples of each, or only one if it is clearly slower than bestUS.
	Screen(ctx context.Context, in *manifest.Instance, configs []rules.Values, bestUS float64) ([]plan.Reading, error)
	// Time verifies configs, samples them in turns, and verifies them again.
	Time(ctx context.Context, in *manifest.Instance, configs []rules.Values, o TimeOptions) (Timing, error)
	// Release frees what a problem holds on the card.
	Release(in *manifest.Instance)
	Close()
}

// VerifyOptions says how long to look for a fault that shows only now and then.
type VerifyOptions struct {
	Launches int // checked in a row; 0 for as many as a fraction of a second allows
}

// TimeOptions says how many samples to take, and what else to sample in the same rounds.
type TimeOptions struct {
	Rounds int
	Cublas bool
	Floor  bool // a kernel that only reads the problem's bytes
	Hot    bool // each config with its weights left in L2
}

// Timing is a batch of rounds, in microseconds per call.
type Timing struct {
	Readings      []plan.Reading
	Cublas, Floor []float64   // nil where there is none
	Hot           [][]float64 // for each config
	CPU           []float64   // for each config, the host's wait for a lone call; taken with Hot
	ClockShare    float64     // the SM clock meanwhile, as a share of the default one; 0 if unknown
	Flops, Bytes  float64     // of one call
}
