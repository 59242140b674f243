package search

import "slices"

func init() {
	register(strategy{name: "auto", position: 1, propose: proposeByModel, adaptive: true, usesPrior: true})
}

// proposeByModel starts on the coarse grid. From then on evolution proposes a few hundred
// candidates, and a model of the results so far picks the ones with the most to gain.
func proposeByModel(s *Search) {
	needed := surveySize / 2 // the model explores too
	if s.prior != nil {
		needed = surveySize / 4 // the neighbouring problems have done the rest
	}
	if !s.surveyed(needed) {
		s.survey()
		return
	}
	candidates := s.candidates()
	metric := s.metric()
	fitted := fit(metric, scoreResults(s.trainingSet()), trendWith(metric, s.prior))
	for _, i := range fitted.choose(candidates, s.chancesToWork(candidates), s.want-len(s.batch), s.pending, s.preference) {
		s.offer(candidates[i])
	}
}

// candidates returns new legal points for the model to choose from.
func (s *Search) candidates() []Point {
	const parents, centres, children, randomPoints = 6, 3, 100, 100
	var points []Point
	population := s.population(parents)
	for _, centre := range slices.Concat(s.best(1), firstN(population, centres)) {
		points = append(points, s.variations(centre.Point)...)
	}
	for range children {
		points = append(points, s.breed(population))
	}
	for range randomPoints {
		points = append(points, s.space.sample(s.rng, quickEffort))
	}
	if s.prior != nil {
		points = append(points, s.prior.fastest...)
	}
	return s.unseen(points)
}

// variations changes one parameter of a point at a time, and repairs what that makes illegal. One
// that cannot be repaired is nil.
func (s *Search) variations(centre Point) []Point {
	const valuesPerParam = 16
	var points []Point
	for _, param := range s.varying {
		values := shuffled(s.rng, s.space.allValues(param))
		for _, value := range firstN(values, valuesPerParam) {
			points = append(points, s.space.Repair(centre.with(param, value), param, s.rng))
		}
	}
	return points
}

// unseen returns one of each of the points that are neither nil nor told nor proposed.
func (s *Search) unseen(points []Point) []Point {
	var kept []Point
	isKept := map[string]bool{}
	for _, p := range points {
		key := p.Key()
		if p != nil && !s.seen[key] && !isKept[key] {
			kept = append(kept, p)
			isKept[key] = true
		}
	}
	return kept
}

// metric returns the neighbours' metric, or else one learnt from this problem's results. Learning
// is dear, so it is repeated only when they have grown by half. The sizes at which that happens
// are fixed, so that a resumed search learns from the same results as one that never stopped.
func (s *Search) metric() metric {
	if s.prior != nil {
		return s.prior.known.metric
	}
	basis := min(surveySize, len(s.told))
	for basis > 1 && basis+basis/2 <= len(s.told) {
		basis += basis / 2
	}
	if basis != s.metricBasis {
		samples := scoreResults(thin(sortedByTime(s.told[:basis]), metricSamples))
		s.ownMetric = learnMetric(s.space, [][]sample{samples})
		s.metricBasis = basis
	}
	return s.ownMetric
}

// trainingSet returns the results to fit, fastest first: all of them, or the fastest and the
// latest. The cap keeps the cost of a proposal from growing with the history.
func (s *Search) trainingSet() []Result {
	const fastest, latest = 120, 80
	if len(s.ranked) <= fastest+latest {
		return s.ranked
	}
	set := slices.Clone(s.ranked[:fastest])
	slowestKept := set[fastest-1].Time
	for _, r := range slices.Backward(s.told) {
		if len(set) == fastest+latest {
			break
		}
		if r.Time > slowestKept {
			set = append(set, r)
		}
	}
	return sortedByTime(set)
}
