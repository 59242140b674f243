package search

// surveySize is how many points of the coarse grid a search sees before it narrows.
const surveySize = 12

// surveyed reports whether count results are in, and one of them works.
func (s *Search) surveyed(count int) bool {
	return len(s.told) >= count && len(s.best(1)) > 0
}

// survey fills the batch from the coarse grid, with points that are unlike each other.
func (s *Search) survey() {
	if len(s.told) >= 2*surveySize {
		return // nothing on the coarse grid works, so random points get their turn
	}
	const triesPerPoint = 20
	for range triesPerPoint * s.want {
		if s.full() {
			return
		}
		p := s.unlikeCoarsePoint()
		if p == nil {
			return
		}
		s.offer(p)
	}
}

// unlikeCoarsePoint draws a few points of the coarse grid, and returns the one that is least like
// those tried lately. It returns nil if the grid seems to have no legal point.
func (s *Search) unlikeCoarsePoint() Point {
	const draws = 4
	var pick Point
	least := 0
	for range draws {
		p := s.space.solveAtRandom(s.rng, s.space.coarseValues, 20*quickEffort)
		if p == nil {
			return nil
		}
		overlap := s.overlap(p)
		if pick == nil || overlap < least {
			pick = p
			least = overlap
		}
	}
	return pick
}

// overlap measures how many values p shares with the latest results and with the batch. The counts
// are squared, so that one near twin weighs more than a slight likeness to many.
func (s *Search) overlap(p Point) int {
	total := 0
	add := func(q Point) {
		shared := len(s.varying) - s.differences(p, q)
		total += shared * shared
	}
	for _, r := range s.latest(surveySize) {
		add(r.Point)
	}
	for _, q := range s.batch {
		add(q)
	}
	return total
}
