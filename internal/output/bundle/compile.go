package bundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// compileAll compiles every program, and returns the cubins by file name.
func compileAll(ctx context.Context, pool *compile.Pool, families []*family) (map[string][]byte, error) {
	var mu sync.Mutex
	files := map[string][]byte{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4 * runtime.GOMAXPROCS(0)) // many only wait for a cubin that they share
	for _, f := range families {
		for _, p := range slices.Concat(f.Packings, f.Programs) {
			group.Go(func() error {
				cubins, err := p.compile(ctx, pool, f.Arch)
				if err != nil {
					return fmt.Errorf("compiling %s for sm_%d: %w", f.Kernel, f.Arch, err)
				}
				mu.Lock()
				defer mu.Unlock()
				maps.Copy(files, cubins)
				return nil
			})
		}
	}
	return files, group.Wait()
}

// compile gives each launch its cubin's name and its symbol. A program for sizes that nobody tuned may
// fail to compile. It then keeps its place, since others are found by theirs, but is never legal.
func (p *program) compile(ctx context.Context, pool *compile.Pool, arch int) (cubins map[string][]byte, err error) {
	launches := make([]plan.Launch, len(p.Launches))
	for i, l := range p.Launches {
		launches[i] = plan.Launch{Unit: l.Unit, Entry: l.Entry}
	}
	_, err = pool.Link(ctx, arch, launches)
	var rejection *plan.Rejection
	if errors.As(err, &rejection) && !p.needed {
		p.Legal = []manifest.Condition{{Name: "it does not compile for these sizes", Test: false}}
		p.Launches = p.Launches[:0]
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	cubins = map[string][]byte{}
	for i, l := range launches {
		sum := sha256.Sum256(l.Cubin)
		name := fmt.Sprintf("cubins/%x.cubin", sum[:10])
		cubins[name] = l.Cubin
		p.Launches[i].Cubin = name
		p.Launches[i].Symbol = l.Symbol
	}
	return cubins, nil
}
