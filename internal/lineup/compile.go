package lineup

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/plan"
)

// Compile fills the pool's cache with all that the problems need, in their order and on every
// core. They can then run one at a time, so that only one is in device memory. Whatever fails here
// fails again when it is run, and is reported then.
func Compile(ctx context.Context, pool *compile.Pool, arch int, problems []*Problem) {
	var group errgroup.Group
	group.SetLimit(4 * runtime.GOMAXPROCS(0)) // many wait for a unit that another is compiling
	link := func(launches []plan.Launch) {
		for _, launch := range launches {
			group.Go(func() error {
				_, err := pool.Link(ctx, arch, []plan.Launch{launch})
				return err
			})
		}
	}
	for _, p := range problems {
		if len(p.Entrants) == 0 || ctx.Err() != nil {
			continue
		}
		if setup, err := p.Instance.Setup(); err == nil {
			link(setup.Launches())
		}
		for _, e := range p.Entrants {
			if call, err := p.Instance.Plan(e.Config); err == nil {
				link(call.Launches)
			}
		}
	}
	_ = group.Wait()
}
