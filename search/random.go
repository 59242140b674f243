package search

func init() {
	register(strategy{name: "random", position: 4, propose: proposeAtRandom})
}

// proposeAtRandom fills the batch with random points. Every strategy falls back on it.
func proposeAtRandom(s *Search) {
	for !s.full() {
		// Seeding for each point makes the sequence the same however it is cut into batches.
		s.reseed()
		if !s.offerRandomPoint() {
			return
		}
	}
}

// offerRandomPoint adds at least one new point to the batch, or reports false if it finds none.
func (s *Search) offerRandomPoint() bool {
	const maxRepeats = 200
	for range maxRepeats {
		p := s.space.Sample(s.rng)
		if p == nil {
			return false
		}
		if s.offer(p) {
			return true
		}
	}
	// Draws keep repeating, so little of the space is left, and a walk finds the rest sooner.
	proposeInOrder(s)
	return s.full()
}
