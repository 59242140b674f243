// Package search proposes configs to try. It is pure: no I/O, no clock, and nothing that knows a
// kernel or a parameter's name. A strategy sees the space and the results it is told, and no more.
package search

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Limits of a space.
const (
	MaxParams = 64 // so that a set of parameters is one word
	MaxValues = 4096
)

// Param is one axis of a space. Neighbouring values are taken to behave alike.
type Param struct {
	Name   string
	Values []any
}

// Point is a config: an index into each parameter's values.
type Point []int

// Key identifies a point within its space.
func (p Point) Key() string {
	key := make([]byte, 0, 2*len(p))
	for _, value := range p {
		key = binary.BigEndian.AppendUint16(key, uint16(value))
	}
	return string(key)
}

// with returns a copy of p that has another value for one parameter.
func (p Point) with(param, value int) Point {
	q := slices.Clone(p)
	q[param] = value
	return q
}

// Rule is a constraint. Allows may read only the listed parameters of its argument.
type Rule struct {
	Name   string
	Params []int
	Allows func(Point) bool
}

// Stand for the index of a parameter or of a rule where there is none.
const (
	noParam = -1
	noRule  = -1
)

// paramSet has a bit for each parameter.
type paramSet uint64

const allParams = ^paramSet(0)

func (s paramSet) has(param int) bool      { return s&(1<<param) != 0 }
func (s paramSet) with(param int) paramSet { return s | 1<<param }
func (s paramSet) size() int               { return bits.OnesCount64(uint64(s)) }
func (s paramSet) lowest() int             { return bits.TrailingZeros64(uint64(s)) }

// Space is the points that every rule allows. It is explored, never listed, so it may be vast.
// It is as safe for concurrent use as its rules are.
type Space struct {
	Params []Param

	rules []Rule
	reads []paramSet // each rule's parameters
	order []int      // the parameters, in the order that the solver fixes them
	due   [][]int    // due[d] are the rules that are decided once d parameters are fixed
	round [][]bool   // by parameter and value, whether it may be on the coarse grid

	bounds [][]bound // by parameter, those of the rules that read it; nil if Bound was never called

	// Only for a space that was given as a list:
	rows  []Point // sorted
	index trie
}

// NewSpace returns the space of params under rules.
func NewSpace(params []Param, rules []Rule) *Space {
	s := &Space{Params: params, rules: rules}
	for _, param := range params {
		s.round = append(s.round, roundValues(param))
	}
	for _, rule := range rules {
		var reads paramSet
		for _, param := range rule.Params {
			reads = reads.with(param)
		}
		s.reads = append(s.reads, reads)
	}
	s.schedule()
	return s
}

// schedule orders the parameters so that rules are decided as early as they can be.
func (s *Space) schedule() {
	var fixed paramSet
	depthOf := make([]int, len(s.Params)) // how many parameters are fixed once this one is
	for range s.Params {
		next := s.nextToFix(fixed)
		fixed = fixed.with(next)
		s.order = append(s.order, next)
		depthOf[next] = len(s.order)
	}
	s.due = make([][]int, len(s.Params)+1)
	for i, rule := range s.rules {
		depth := 0
		for _, param := range rule.Params {
			depth = max(depth, depthOf[param])
		}
		s.due[depth] = append(s.due[depth], i)
	}
}

// nextToFix returns an open parameter of the rule that is nearest to being decided, or any open
// parameter if all the rules are decided.
func (s *Space) nextToFix(fixed paramSet) int {
	next := (allParams &^ fixed).lowest()
	fewest := MaxParams + 1
	for _, reads := range s.reads {
		open := reads &^ fixed
		if open != 0 && open.size() < fewest {
			next = open.lowest()
			fewest = open.size()
		}
	}
	return next
}

// Legal reports whether p is in the space.
func (s *Space) Legal(p Point) bool {
	if s.rows != nil {
		return s.index.holds(p)
	}
	for depth := range s.due {
		if s.brokenRule(depth, p) != noRule {
			return false
		}
	}
	return true
}

// brokenRule returns the first of the rules due at a depth that p breaks, or noRule.
func (s *Space) brokenRule(depth int, p Point) int {
	for _, rule := range s.due[depth] {
		if !s.rules[rule].Allows(p) {
			return rule
		}
	}
	return noRule
}

// Varying lists the parameters that have a choice.
func (s *Space) Varying() []int {
	var varying []int
	for i, param := range s.Params {
		if len(param.Values) > 1 {
			varying = append(varying, i)
		}
	}
	return varying
}
