package search

import "math/rand/v2"

// The most steps that the solver spends on one attempt:
const (
	fullEffort  = 2_000_000 // for a point that is needed
	quickEffort = 1000      // for one that is only a candidate
)

// Sample returns a random point, or nil if it finds none. It is uniform unless the rules are so
// tight that blind draws fail.
func (s *Space) Sample(rng *rand.Rand) Point { return s.sample(rng, fullEffort) }

// Empty reports whether no point can be found.
func (s *Space) Empty() bool { return s.Sample(rand.New(rand.NewPCG(1, 1))) == nil }

func (s *Space) sample(rng *rand.Rand, effort int) Point {
	if len(s.rows) > 0 {
		return s.rows[rng.IntN(len(s.rows))]
	}
	blindDraws := min(100, effort/100)
	p := make(Point, len(s.Params))
	for range blindDraws {
		for i, param := range s.Params {
			p[i] = rng.IntN(len(param.Values))
		}
		if s.Legal(p) {
			return p
		}
	}
	return s.solveAtRandom(rng, s.allValues, effort)
}

// solveAtRandom solves with the values in random order. An unlucky early choice can hide every
// legal point for a long time, so it keeps starting afresh, with a few more steps each time.
func (s *Space) solveAtRandom(rng *rand.Rand, values valueOrder, effort int) Point {
	const boundedDraws = 10
	for draw := 0; s.bounds != nil && draw < boundedDraws; draw++ {
		if p := s.drawWithinBounds(rng, values); p != nil {
			return p
		}
	}
	inRandomOrder := func(param int) []int { return shuffled(rng, values(param)) }
	for steps := 500; steps < effort; steps += steps / 4 {
		p, complete := s.solveFirst(inRandomOrder, steps)
		if p != nil || complete {
			return p
		}
	}
	return nil
}

// shuffled shuffles a list in place, and returns it.
func shuffled[T any](rng *rand.Rand, list []T) []T {
	rng.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// randomSign returns 1 or -1.
func randomSign(rng *rand.Rand) int { return 2*rng.IntN(2) - 1 }
