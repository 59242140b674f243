package search

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
)

// solve yields legal points depth first, trying each parameter's values in the order that choices
// gives, and reports whether it got through them all. A dead end jumps back to the latest
// parameter that had a part in it, so unrelated tight rules do not multiply each other's cost.
func (s *Space) solve(choices func(param int) []int, steps int, yield func(Point) bool) (complete bool) {
	p, stopped := make(Point, len(s.Params)), false
	var descend func(depth int) (blame uint64)
	descend = func(depth int) (blame uint64) {
		if r := s.broken(depth, p); r >= 0 {
			return s.reads[r]
		}
		if depth == len(p) {
			stopped = !yield(slices.Clone(p))
			return math.MaxUint64
		}
		param := s.order[depth]
		for _, p[param] = range choices(param) {
			if steps--; steps < 0 {
				stopped = true
				return 0
			}
			cause := descend(depth + 1)
			if stopped || cause&(1<<param) == 0 {
				return cause
			}
			blame |= cause
		}
		return blame
	}
	descend(0)
	return !stopped
}

func (s *Space) first(choices func(param int) []int, steps int) (found Point, complete bool) {
	complete = s.solve(choices, steps, func(p Point) bool { found = p; return false })
	return found, complete
}

// All yields every point.
func (s *Space) All() iter.Seq[Point] {
	return func(yield func(Point) bool) { s.solve(s.every, math.MaxInt, yield) }
}

// Sample returns a random point, or nil if it finds none. It is uniform unless the rules are so
// tight that blind draws fail.
func (s *Space) Sample(rng *rand.Rand) Point { return s.sample(rng, thorough) }

// The most steps that the solver spends on one start: for a point that is needed, and for one that
// is only a candidate.
const thorough, hasty = 2_000_000, 1000

func (s *Space) sample(rng *rand.Rand, effort int) Point {
	if len(s.rows) > 0 {
		return s.rows[rng.IntN(len(s.rows))]
	}
	p := make(Point, len(s.Params))
	for range min(100, effort/hasty*10) {
		for i, param := range s.Params {
			p[i] = rng.IntN(len(param.Values))
		}
		if s.Legal(p) {
			return p
		}
	}
	return s.draw(rng, s.every, effort)
}

// draw solves with the values in random order, and starts afresh when a start proves unlucky.
func (s *Space) draw(rng *rand.Rand, values func(param int) []int, effort int) Point {
	for steps := 500; steps < effort; steps += steps / 4 {
		p, complete := s.first(func(param int) []int { return shuffled(rng, values(param)) }, steps)
		if p != nil || complete {
			return p
		}
	}
	return nil
}

func shuffled[T any](rng *rand.Rand, list []T) []T {
	rng.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// Repair returns p if it is legal, and otherwise a legal point close to it, or nil. The parameter
// `keep` does not change; -1 frees them all.
func (s *Space) Repair(p Point, keep int, rng *rand.Rand) Point {
	if s.Legal(p) {
		return p
	}
	outward := func(param int) []int {
		values := []int{p[param]}
		for step, side := 1, 2*rng.IntN(2)-1; param != keep && step < len(s.Params[param].Values); step++ {
			for _, v := range [2]int{p[param] + side*step, p[param] - side*step} {
				if 0 <= v && v < len(s.Params[param].Values) {
					values = append(values, v)
				}
			}
		}
		return values
	}
	q := slices.Clone(p)
	for _, param := range rng.Perm(len(p)) {
		values := outward(param)
		for _, q[param] = range values[1:min(len(values), 9)] {
			if s.Legal(q) {
				return q
			}
		}
		q[param] = p[param]
	}
	q, _ = s.first(outward, 2000)
	return q
}

// Empty reports whether no point can be found.
func (s *Space) Empty() bool { return s.Sample(rand.New(rand.NewPCG(1, 1))) == nil }
