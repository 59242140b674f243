package search

import "slices"

// evolve breeds from the fastest configs so far.
func evolve(s *Search) {
	if survey(s, surveyed) {
		return
	}
	// The population widens as its children run out.
	population := s.population(16)
	for tries := 0; !s.full() && tries < 160; tries++ {
		s.offer(s.breed(population[:min(4+tries/10, len(population))]))
	}
}

// population returns up to n fast results that are worth breeding from, fastest first. It passes
// over one that is close to a faster member, or whose surroundings have been well searched, so
// that a search does not spend itself on the first good region that it finds.
func (s *Search) population(n int) []Result {
	const radius, triesPerParam, memory = 2, 3, 400
	var members []Result
	for _, r := range s.best(64) {
		near := func(other Result) bool { return s.differences(r.Point, other.Point) <= radius }
		if len(members) == n || slices.ContainsFunc(members, near) {
			continue
		}
		tried := 0
		for _, other := range s.told[max(len(s.told)-memory, 0):] {
			if near(other) {
				tried++
			}
		}
		if tried <= triesPerParam*len(s.varying) {
			members = append(members, r)
		}
	}
	if len(members) == 0 {
		return s.best(n)
	}
	return members
}

func (s *Search) differences(p, q Point) (count int) {
	for _, param := range s.varying {
		if p[param] != q[param] {
			count++
		}
	}
	return count
}

// breed returns a legal child of two parents chosen by tournament, or nil.
func (s *Search) breed(population []Result) Point {
	if len(s.varying) == 0 {
		return nil
	}
	parent := func() Point { return population[min(s.rng.IntN(len(population)), s.rng.IntN(len(population)))].Point }
	mother, father := parent(), parent()
	child := append(Point(nil), mother...)
	for _, param := range s.varying {
		if s.rng.IntN(2) == 0 {
			child[param] = father[param]
		}
	}
	mutated := -1
	for s.rng.IntN(3) == 0 || s.seen[child.Key()] && mutated < 0 {
		mutated = s.varying[s.rng.IntN(len(s.varying))]
		child[mutated] = s.mutate(mutated, child[mutated])
	}
	return s.space.Repair(child, mutated, s.rng)
}

// mutate steps to a neighbouring value, or jumps to a coarse one or to any.
func (s *Search) mutate(param, value int) int {
	count := len(s.space.Params[param].Values)
	next := value + 2*s.rng.IntN(2) - 1
	switch s.rng.IntN(3) {
	case 0:
		coarse := s.space.coarse(param)
		next = coarse[s.rng.IntN(len(coarse))]
	case 1:
		next = value
	}
	if next == value || next < 0 || next >= count {
		next = (value + 1 + s.rng.IntN(count-1)) % count
	}
	return next
}
