package export

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/bundle"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// shelf loads each origin once.
type shelf map[string]loaded

type loaded struct {
	kernel *kernels.Kernel
	err    error
}

func (s shelf) load(p paramstore.Problem) (*kernels.Kernel, error) {
	if p.Origin == "" {
		return nil, errors.New("the store does not say where its manifest is")
	}
	l, known := s[p.Origin]
	if !known {
		l.kernel, l.err = kernels.Load(p.Origin)
		s[p.Origin] = l
	}
	if l.err == nil && l.kernel.Name != p.Key.Kernel {
		return nil, fmt.Errorf("%s now holds the kernel %s", p.Origin, l.kernel.Name)
	}
	return l.kernel, l.err
}

// Refresh returns the problems with the source hash that their kernel has now, so that Stale also
// knows of edits since the last tune. A kernel that cannot be loaded is taken to be as its latest
// tune found it.
func Refresh(problems []paramstore.Problem) []paramstore.Problem {
	type origin struct{ path, kernel string }
	latest := map[origin]paramstore.Problem{}
	for _, p := range problems {
		if o := (origin{p.Origin, p.Key.Kernel}); !p.Key.Replayed && p.Trials > 0 && p.Updated.After(latest[o].Updated) {
			latest[o] = p
		}
	}
	problems, kernels := slices.Clone(problems), shelf{}
	for i, p := range problems {
		if p.Key.Replayed {
			continue
		}
		if k, err := kernels.load(p); err == nil {
			problems[i].Build.Source = k.Hash
		} else if newest, ok := latest[origin{p.Origin, p.Key.Kernel}]; ok {
			problems[i].Build.Source = newest.Build.Source
		}
	}
	return problems
}

// BundleItems returns what a bundle of the problems' winners holds. Only a winner that was verified
// on a card, with the source as it is now, may be shipped as machine code.
func BundleItems(problems []paramstore.Problem) ([]bundle.Item, error) {
	var items []bundle.Item
	kernels := shelf{}
	for _, p := range paramstore.Winners(problems) {
		if p.Key.Replayed {
			return nil, fmt.Errorf("%s was not verified on a card; leave such winners out with --replayed=false", p.Key)
		}
		k, err := kernels.load(p)
		if err != nil {
			return nil, fmt.Errorf("a bundle needs the source of %s: %w", p.Key.Kernel, err)
		}
		if p.Stale() || p.Winner.Build.Source != k.Hash {
			return nil, fmt.Errorf("the winner of %s is stale; tune it again, or leave it out with a filter", p.Key)
		}
		config, err := k.Rules.Complete(p.Values, p.GPU, p.Winner.Config)
		if err == nil {
			err = k.Rules.Check(p.Values, p.GPU, config)
		}
		if err != nil {
			return nil, fmt.Errorf("the winner of %s is no longer legal: %w; tune it again", p.Key, err)
		}
		items = append(items, bundle.Item{GPU: p.GPU, Kernel: k, Problem: p.Values, Config: config, TimeUS: p.Winner.TimeUS})
	}
	return items, nil
}
