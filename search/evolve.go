package search

// evolve breeds from the fastest configs so far.
func evolve(s *Search) {
	if survey(s, surveyed) {
		return
	}
	// The population widens as its children run out.
	for tries := 0; !s.full() && tries < 400; tries++ {
		s.offer(s.breed(s.best(6 + tries/10)))
	}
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
	for s.rng.IntN(2) == 0 || s.seen[child.Key()] && mutated < 0 {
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
