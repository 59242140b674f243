package search

import "slices"

const (
	priorTrust = 0.6  // how much of the neighbours' ranking is expected to carry over
	priorDoubt = 0.15 // the variance of that share; a problem's own results correct it
)

// prior is what neighbouring problems have taught.
type prior struct {
	model      *model
	weights    []float64
	favourites []Point // their fastest configs, made legal here
}

// Learn takes the results of other problems, nearest first, in place of any learnt before. Their
// points need not be legal here. Each one's fastest is tried next, and auto's model starts from
// their ranking. Times are never compared across problems.
func (s *Search) Learn(neighbours [][]Result) {
	const budget = 240
	var samples []sample
	var favourites []Point
	for _, results := range neighbours {
		if len(results) == 0 || !s.Adaptive() {
			continue
		}
		results = byTime(slices.Clone(results))
		s.Start(results[0].Point)
		for _, r := range results[:min(len(results), 16)] {
			if p := s.space.Repair(r.Point, -1, s.rng); p != nil {
				favourites = append(favourites, p)
			}
		}
		samples = append(samples, ranks(thin(results, budget/len(neighbours)))...)
	}
	if len(samples) < surveyed || s.name != "auto" {
		return
	}
	m := fit(s.space, samples, nil)
	weights := slices.Clone(m.surplus)
	for i := len(weights) - 1; i >= 0; i-- {
		weights[i] /= m.factor[i][i]
		for j := range i {
			weights[j] -= m.factor[i][j] * weights[i]
		}
	}
	s.prior = &prior{m, weights, favourites}
}

func (p *prior) expect(point Point) (score float64) {
	for i, known := range p.model.sites {
		score += p.weights[i] * p.model.covariance(site{point: point}, known)
	}
	return score
}

// thin keeps n of the sorted results: the fastest half, and an even spread of the rest.
func thin(sorted []Result, n int) []Result {
	if len(sorted) <= n {
		return sorted
	}
	kept, rest := slices.Clone(sorted[:n/2]), sorted[n/2:]
	for i := range n - n/2 {
		kept = append(kept, rest[i*len(rest)/(n-n/2)])
	}
	return kept
}
