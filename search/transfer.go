package search

import "gonum.org/v1/gonum/floats"

// prior is what the results of neighbouring problems suggest for this one.
type prior struct {
	known        *pointSet // all the neighbours' samples
	coefficients []float64 // give the mean of the neighbours' models, from a point's likeness to those
	scratch      []float64
	fastest      []Point // the neighbours' fastest configs, made legal here
}

// Learn takes the results of other problems, nearest first, in place of any learnt before. Their
// points need not be legal here. The nearest ones' fastest are tried next, and auto's model starts from
// their ranking, from which parameters mattered to them, and from what failed. Times are never
// compared across problems.
func (s *Search) Learn(neighbours [][]Result) {
	// The limits bound the cost of scoring a candidate.
	const maxNeighbours, maxSamples, maxSamplesEach, fastestEach = 8, 240, 80, 16
	const triedFirst = 2 // a farther one's winner is too often wrong to be tried before the model asks for it
	s.prior = nil
	s.neighbourResults = nil
	if !s.Adaptive() {
		return
	}
	neighbours = firstN(neighbours, maxNeighbours)
	var groups [][]sample
	var fastest []Point
	for i, results := range neighbours {
		sorted := sortedByTime(results)
		if len(sorted) == 0 || sorted[0].failed() {
			continue
		}
		if i < triedFirst {
			s.Start(sorted[0].Point)
		}
		fastest = append(fastest, s.repairAll(firstN(sorted, fastestEach))...)
		kept := thin(sorted, min(maxSamples/len(neighbours), maxSamplesEach))
		s.neighbourResults = append(s.neighbourResults, kept...)
		samples := scoreResults(kept)
		if len(samples) >= surveySize/2 { // the ranks of fewer say too little
			groups = append(groups, samples)
		}
	}
	if len(groups) > 0 && s.strategy.usesPrior {
		s.prior = newPrior(s.sharedMetric(groups), groups, fastest)
	}
}

// repairAll returns the nearest legal point to each result that has one.
func (s *Search) repairAll(results []Result) []Point {
	var points []Point
	for _, r := range results {
		if p := s.space.Repair(r.Point, noParam, s.rng); p != nil {
			points = append(points, p)
		}
	}
	return points
}

// sharedMetric learns one metric from the neighbours' samples and, once there are enough, this problem's.
func (s *Search) sharedMetric(groups [][]sample) metric {
	if len(s.ranked) >= surveySize {
		groups = append(groups, scoreResults(thin(s.ranked, metricSamples)))
	}
	return learnMetric(s.space, groups)
}

// newPrior fits a model to each neighbour's samples, and averages them.
func newPrior(metric metric, groups [][]sample, fastest []Point) *prior {
	var points []Point
	var coefficients []float64
	for _, group := range groups {
		fitted := fit(metric, group, noTrend)
		points = append(points, fitted.known.points...)
		coefficients = append(coefficients, fitted.coefficients()...)
	}
	floats.Scale(1/float64(len(groups)), coefficients)
	return &prior{
		known:        newPointSet(metric, points),
		coefficients: coefficients,
		scratch:      make([]float64, len(points)),
		fastest:      fastest,
	}
}

// score returns the mean of the scores that the neighbours' models give a point.
func (p *prior) score(point Point) float64 {
	p.known.likeness(p.scratch, point)
	return floats.Dot(p.coefficients, p.scratch)
}
