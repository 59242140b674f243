package selection

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
)

// Compile fills the backend's cache with all that the problems need, in their order and on every
// core. They can then run one at a time, so that only one is in device memory. Whatever fails here
// fails again when it is run, and is reported then.
func Compile(ctx context.Context, backend evaluate.Backend, arch int, problems []*Problem) {
	var group errgroup.Group
	group.SetLimit(4 * runtime.GOMAXPROCS(0)) // many wait for a unit that another is compiling
	for _, p := range problems {
		if len(p.Candidates) == 0 || ctx.Err() != nil {
			continue
		}
		group.Go(func() error { return backend.CompileSetup(ctx, arch, p.Instance) })
		for _, config := range p.Configs() {
			group.Go(func() error {
				_, err := backend.Compile(ctx, arch, p.Instance, config)
				return err
			})
		}
	}
	_ = group.Wait()
}
