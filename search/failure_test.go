package search

import (
	"math"
	"testing"
)

// tiles has sizes that are powers of two.
func tiles() *Space {
	params := axes(5, 5)
	for _, param := range params {
		for i := range param.Values {
			param.Values[i] = int64(16) << i
		}
	}
	return NewSpace(params, nil)
}

// atLimit is a made-up time that falls as the first three sizes grow, until their product is too large.
func atLimit(p Point) float64 {
	doublings := p[0] + p[1] + p[2]
	if doublings > 6 {
		return math.Inf(1)
	}
	return 1 + 0.2*float64(6-doublings) + 0.05*float64(abs(p[0]-3)+abs(p[1]-1)+abs(p[3]-2)+abs(p[4]-3))
}

func TestChancesToWork_LearnsALimit(t *testing.T) {
	results := spend(t, begin(t, "random", tiles(), 1), 40, atLimit)
	told := begin(t, "auto", tiles(), 1)
	for _, r := range results {
		told.Tell(r)
	}
	taught := begin(t, "auto", tiles(), 1)
	taught.Learn([][]Result{results})
	for _, s := range []*Search{told, taught} {
		chances := s.chancesToWork([]Point{{1, 2, 1, 4, 4}, {3, 3, 3, 0, 0}})
		if chances[0] < 0.8 || chances[1] > 0.2 {
			t.Errorf("got %.2f for a config within the limit and one past it", chances)
		}
	}
}

func TestAsk_FindsOptimumBesideFailures(t *testing.T) {
	const seeds = 8
	mean := 0.0
	for seed := range uint64(seeds) {
		mean += 1 / fastest(spend(t, begin(t, "auto", tiles(), seed), 60, atLimit)) / seeds
	}
	if mean < 0.98 {
		t.Errorf("%.3f of the optimum", mean)
	}
}
