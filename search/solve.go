package search

import (
	"iter"
	"math"
	"slices"
)

// valueOrder gives the indices of the values to try for a parameter, in the order to try them.
type valueOrder func(param int) []int

// solver finds legal points depth first. A dead end jumps back to the latest parameter that had a
// part in it, so unrelated tight rules do not multiply each other's cost.
type solver struct {
	space     *Space
	values    valueOrder
	yield     func(Point) bool
	box       box // a parameter that is fixed has one value in it
	stepsLeft int
	stopped   bool // the steps ran out, or yield wants no more
}

// solve yields legal points, and reports whether it got through them all within the steps.
func (s *Space) solve(values valueOrder, steps int, yield func(Point) bool) (complete bool) {
	state := solver{space: s, values: values, yield: yield, box: s.wholeBox(), stepsLeft: steps}
	state.descend(0)
	return !state.stopped
}

// descend tries the ways to complete a point whose first `depth` parameters are fixed. It returns
// the parameters on which the outcome depended: changing any other would end the same way.
func (s *solver) descend(depth int) paramSet {
	if rule := s.space.brokenRule(depth, s.box.low); rule != noRule {
		return s.space.reads[rule]
	}
	if depth == len(s.space.Params) {
		s.stopped = !s.yield(slices.Clone(s.box.low))
		return allParams
	}
	param := s.space.order[depth]
	defer s.box.free(param)
	var causes paramSet
	for _, value := range s.values(param) {
		s.stepsLeft--
		if s.stepsLeft < 0 {
			s.stopped = true
			return 0
		}
		cause := s.try(depth, value)
		if s.stopped || !cause.has(param) {
			return cause
		}
		causes |= cause
	}
	return causes
}

// try is descend, once the parameter at a depth has taken a value.
func (s *solver) try(depth, value int) paramSet {
	if rule := s.box.narrow(s.space.order[depth], value, value); rule != noRule {
		return s.space.reads[rule]
	}
	return s.descend(depth + 1)
}

// solveFirst returns the first legal point. If it finds none, complete says whether there is none.
func (s *Space) solveFirst(values valueOrder, steps int) (found Point, complete bool) {
	complete = s.solve(values, steps, func(p Point) bool {
		found = p
		return false
	})
	return found, complete
}

// All yields every point.
func (s *Space) All() iter.Seq[Point] {
	return func(yield func(Point) bool) { s.solve(s.allValues, math.MaxInt, yield) }
}
