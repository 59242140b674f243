package search

import "slices"

func init() {
	register(strategy{name: "evolve", position: 2, propose: proposeByEvolution, adaptive: true})
}

// proposeByEvolution surveys the coarse grid, then breeds from the fastest points so far.
func proposeByEvolution(s *Search) {
	if !s.surveyed(surveySize) {
		s.survey()
		return
	}
	const fewestParents, mostParents, triesPerParent = 4, 16, 10
	population := s.population(mostParents)
	for try := 0; try < mostParents*triesPerParent && !s.full(); try++ {
		// Slower parents join in as the faster ones run out of new children.
		parents := firstN(population, fewestParents+try/triesPerParent)
		s.offer(s.breed(parents))
	}
}

// population returns up to n fast results that are worth breeding from, fastest first. It passes
// over one that is close to a faster member, or whose surroundings have been well searched, so
// that a search does not spend itself on the first good region that it finds.
func (s *Search) population(n int) []Result {
	const considered = 64
	var members []Result
	for _, r := range s.best(considered) {
		if len(members) == n {
			break
		}
		crowded := slices.ContainsFunc(members, func(member Result) bool { return s.near(r.Point, member.Point) })
		if !crowded && !s.wellSearched(r.Point) {
			members = append(members, r)
		}
	}
	if len(members) == 0 {
		return s.best(n)
	}
	return members
}

// near reports whether two points differ in two parameters at most.
func (s *Search) near(p, q Point) bool { return s.differences(p, q) <= 2 }

// wellSearched reports whether many of the latest trials were near p.
func (s *Search) wellSearched(p Point) bool {
	const remembered, trialsPerParam = 400, 3
	nearby := 0
	for _, r := range s.latest(remembered) {
		if s.near(p, r.Point) {
			nearby++
		}
	}
	return nearby > trialsPerParam*len(s.varying)
}

// breed returns a legal child of two members of the population, or nil.
func (s *Search) breed(population []Result) Point {
	if len(s.varying) == 0 {
		return nil
	}
	mother := s.tournament(population)
	father := s.tournament(population)
	child := slices.Clone(mother)
	for _, param := range s.varying {
		if s.oneIn(2) {
			child[param] = father[param]
		}
	}
	// Each further mutation has one chance in three, but a child that is not new gets at least one.
	mutated := noParam
	for s.oneIn(3) || (mutated == noParam && s.seen[child.Key()]) {
		mutated = s.varying[s.rng.IntN(len(s.varying))]
		child[mutated] = s.mutate(mutated, child[mutated])
	}
	// The repair keeps the last mutation, or it would mostly just undo it.
	return s.space.Repair(child, mutated, s.rng)
}

// tournament returns the faster of two random members of a population, which is fastest first.
func (s *Search) tournament(population []Result) Point {
	first := s.rng.IntN(len(population))
	second := s.rng.IntN(len(population))
	return population[min(first, second)].Point
}

// mutate returns another value of a parameter: with equal odds a coarse one, any one, or the next.
func (s *Search) mutate(param, value int) int {
	count := len(s.space.Params[param].Values)
	adjacent := value + randomSign(s.rng)
	next := value
	switch s.rng.IntN(3) {
	case 0:
		coarse := s.space.coarseValues(param)
		next = coarse[s.rng.IntN(len(coarse))]
	case 2:
		next = adjacent
	}
	if next != value && 0 <= next && next < count {
		return next
	}
	return (value + 1 + s.rng.IntN(count-1)) % count
}

func (s *Search) oneIn(n int) bool { return s.rng.IntN(n) == 0 }
