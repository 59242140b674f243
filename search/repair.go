package search

import (
	"math/rand/v2"
	"slices"
)

// Repair returns p if it is legal, and otherwise a legal point close to it, or nil. The parameter
// `keep` does not change; -1 frees them all.
func (s *Space) Repair(p Point, keep int, rng *rand.Rand) Point {
	if s.Legal(p) {
		return p
	}
	// nearest lists up to `limit` values of each parameter, its own first.
	nearest := func(limit int) valueOrder {
		return func(param int) []int {
			firstSide := randomSign(rng) // so that repairs do not drift one way
			if param == keep {
				return []int{p[param]}
			}
			return valuesOutward(p[param], len(s.Params[param].Values), firstSide, limit)
		}
	}
	const slightChanges, steps = 8, 2 * quickEffort
	if repaired := s.repairOneParam(p, nearest(1+slightChanges), rng); repaired != nil {
		return repaired
	}
	repaired, _ := s.solveFirst(nearest(steps), steps)
	return repaired
}

// repairOneParam returns a legal point that differs from p a little in one parameter, or nil.
func (s *Space) repairOneParam(p Point, nearestFirst valueOrder, rng *rand.Rand) Point {
	q := slices.Clone(p)
	for _, param := range rng.Perm(len(p)) {
		for _, value := range nearestFirst(param)[1:] {
			q[param] = value
			if s.Legal(q) {
				return q
			}
		}
		q[param] = p[param]
	}
	return nil
}

// valuesOutward lists up to `limit` indices below count by their distance from centre. Of two that
// are equally far, the one on firstSide (1 or -1) comes first.
func valuesOutward(centre, count, firstSide, limit int) []int {
	values := append(make([]int, 0, min(count, limit)+1), centre)
	for distance := 1; distance < count && len(values) < limit; distance++ {
		for _, value := range [2]int{centre + firstSide*distance, centre - firstSide*distance} {
			if 0 <= value && value < count {
				values = append(values, value)
			}
		}
	}
	return firstN(values, limit)
}
