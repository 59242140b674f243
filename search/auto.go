package search

import "slices"

// auto starts on the coarse grid. From then on evolution proposes a few hundred candidates, and a
// model of the results so far picks the ones with the most to gain.
func auto(s *Search) {
	count := surveyed
	if s.prior != nil {
		count = surveyed / 3 // the neighbours have done the rest
	}
	if survey(s, count) {
		return
	}
	candidates := s.candidates()
	model := fit(s.metric(), ranks(s.training()), s.prior)
	for _, i := range model.choose(candidates, s.want-len(s.batch)) {
		s.offer(candidates[i])
	}
}

func (s *Search) candidates() []Point {
	var pool []Point
	pooled := map[string]bool{}
	add := func(p Point) {
		if key := p.Key(); p != nil && !s.seen[key] && !pooled[key] {
			pool, pooled[key] = append(pool, p), true
		}
	}
	population := s.population(6)
	for _, r := range slices.Concat(s.best(1), population[:min(len(population), 3)]) {
		for _, param := range s.varying {
			values := shuffled(s.rng, s.space.every(param))
			for _, v := range values[:min(len(values), 16)] {
				add(s.space.Repair(r.Point.with(param, v), param, s.rng))
			}
		}
	}
	for range 100 {
		add(s.breed(population))
	}
	for range 50 {
		add(s.space.sample(s.rng, hasty))
	}
	if s.prior != nil {
		for _, p := range s.prior.favourites {
			add(p)
		}
	}
	return pool
}

// metric returns the neighbours' metric, or else one learnt from this problem's results. Learning
// is dear, so it is repeated only when they have grown by half.
func (s *Search) metric() metric {
	if s.prior != nil {
		return s.prior.known.metric
	}
	count := min(surveyed, len(s.told))
	for count > 1 && count+count/2 <= len(s.told) {
		count += count / 2
	}
	if count != s.learntAt {
		s.learnt, s.learntAt = learnMetric(s.space, [][]sample{ranks(thin(byTime(slices.Clone(s.told[:count])), 64))}), count
	}
	return s.learnt
}

// training returns the results to fit, fastest first: all of them, or the fastest and the latest.
// The cap keeps the cost of a proposal from growing with the history.
func (s *Search) training() []Result {
	const fastest, latest = 120, 80
	if len(s.ranked) <= fastest+latest {
		return s.ranked
	}
	set := slices.Clone(s.ranked[:fastest])
	for i := len(s.told) - 1; i >= 0 && len(set) < fastest+latest; i-- {
		if s.told[i].Time > s.ranked[fastest-1].Time {
			set = append(set, s.told[i])
		}
	}
	return byTime(set)
}
