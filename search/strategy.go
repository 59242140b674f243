package search

import (
	"cmp"
	"maps"
	"slices"
)

// A strategy is one way to choose points. Each has a file of its own, whose init registers it.
type strategy struct {
	name     string
	position int // in the list that users see; the first is the default

	// propose adds points to the batch through offer, until full says that there are enough.
	// Whatever it leaves is filled at random. It must depend on nothing but the space, the results
	// and s.rng, so that a search can resume from stored results.
	propose func(s *Search)

	adaptive  bool // results change what it proposes
	usesPrior bool // it reads Search.prior, which is dear to build
	triesAll  bool // it never goes stale
}

var strategies = map[string]strategy{}

func register(s strategy) { strategies[s.name] = s }

// Strategies lists the strategies by name, the default first.
func Strategies() []string {
	return slices.SortedFunc(maps.Keys(strategies), func(a, b string) int {
		return cmp.Or(cmp.Compare(strategies[a].position, strategies[b].position), cmp.Compare(a, b))
	})
}
