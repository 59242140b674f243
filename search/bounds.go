package search

import (
	"math/rand/v2"
	"slices"
)

// Bound lets the space leave out many points at once, for a rule that reads so many parameters
// that trying their combinations is hopeless. Its index in NewSpace's list names the rule.
//
// rulesOut reports whether the rule allows no point whose every index lies between those of low and
// high, inclusive. It may say false whenever it is unsure. Call Bound before any other use of the space.
func (s *Space) Bound(rule int, rulesOut func(low, high Point) bool) {
	if s.bounds == nil {
		s.bounds = make([][]bound, len(s.Params))
	}
	for _, param := range s.rules[rule].Params {
		s.bounds[param] = append(s.bounds[param], bound{rule: rule, rulesOut: rulesOut})
	}
}

type bound struct {
	rule     int
	rulesOut func(low, high Point) bool
}

func (s *Space) isBounded(param int) bool { return s.bounds != nil && len(s.bounds[param]) > 0 }

// box is the points whose every index lies between those of low and high, inclusive.
type box struct {
	space     *Space
	low, high Point
}

// wholeBox returns the box of all combinations.
func (s *Space) wholeBox() box {
	b := box{space: s, low: make(Point, len(s.Params)), high: make(Point, len(s.Params))}
	for param := range s.Params {
		b.free(param)
	}
	return b
}

// free gives a parameter all its values again.
func (b box) free(param int) { b.low[param], b.high[param] = 0, len(b.space.Params[param].Values)-1 }

// narrow holds a parameter to some of its values. It returns a rule that allows nothing of the box
// that is left, or noRule.
func (b box) narrow(param, low, high int) int {
	b.low[param], b.high[param] = low, high
	if !b.space.isBounded(param) {
		return noRule
	}
	for _, bound := range b.space.bounds[param] {
		if bound.rulesOut(b.low, b.high) {
			return bound.rule
		}
	}
	return noRule
}

// drawWithinBounds gives each parameter in turn a random value that no bound rules out, and returns
// the point if it is legal. The parameters come in random order. In the solver's fixed order the
// first would nearly always use up a limit that they share, and the last get only its least value.
func (s *Space) drawWithinBounds(rng *rand.Rand, values valueOrder) Point {
	b := s.wholeBox()
	for _, param := range rng.Perm(len(s.Params)) {
		fits := func(value int) bool { return b.narrow(param, value, value) == noRule }
		if !slices.ContainsFunc(shuffled(rng, values(param)), fits) {
			return nil
		}
	}
	if !s.Legal(b.low) {
		return nil
	}
	return b.low
}
