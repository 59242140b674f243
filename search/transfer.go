package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	priorTrust = 0.6  // how much of the neighbours' ranking is expected to carry over
	priorDoubt = 0.15 // the variance of that share; a problem's own results correct it
)

// prior is what neighbouring problems have taught.
type prior struct {
	known      *sites
	pulls      []float64
	row        []float64 // scratch
	favourites []Point   // their fastest configs, made legal here
}

// Learn takes the results of other problems, nearest first, in place of any learnt before. Their
// points need not be legal here. Each one's fastest is tried next, and auto's model starts from
// their ranking and from which parameters mattered to them. Times are never compared across
// problems.
func (s *Search) Learn(neighbours [][]Result) {
	const most, budget = 8, 240 // neighbours, and results between them
	if s.prior = nil; !s.Adaptive() {
		return
	}
	neighbours = neighbours[:min(len(neighbours), most)]
	var samples [][]sample
	var favourites []Point
	for _, results := range neighbours {
		results = byTime(slices.Clone(results))
		if len(results) == 0 || math.IsInf(results[0].Time, 1) {
			continue
		}
		s.Start(results[0].Point)
		for _, r := range results[:min(len(results), 16)] {
			if p := s.space.Repair(r.Point, -1, s.rng); p != nil {
				favourites = append(favourites, p)
			}
		}
		samples = append(samples, ranks(thin(results, min(budget/len(neighbours), 80))))
	}
	samples = slices.DeleteFunc(samples, func(group []sample) bool { return len(group) < surveyed/2 })
	if len(samples) == 0 || s.name != "auto" {
		return
	}
	evidence := samples
	if len(s.ranked) >= surveyed {
		evidence = append(evidence, ranks(thin(s.ranked, 64)))
	}
	metric := learnMetric(s.space, evidence)
	var points []Point
	var pulls []float64
	for _, group := range samples {
		m := fit(metric, group, nil)
		points, pulls = append(points, m.known.points...), append(pulls, m.pulls()...)
	}
	floats.Scale(1/float64(len(samples)), pulls)
	s.prior = &prior{locate(metric, points, nil), pulls, make([]float64, len(points)), favourites}
}

// expect returns the mean of the scores that the neighbours' models give a point.
func (p *prior) expect(point Point) float64 {
	return floats.Dot(p.pulls, p.known.covariance(p.row, point, 0))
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
