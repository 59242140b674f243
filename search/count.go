package search

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// Census is the size of a space. A combination that several rules reject counts against the one
// that is checked first, so Legal and Rejected add up to Raw.
type Census struct {
	Raw, Legal float64
	Rejected   []Rejection
	Exact      bool // otherwise the space was too large to walk, and these are estimates
}

// Rejection is the number of combinations that a rule removes.
type Rejection struct {
	Rule  string
	Count float64
}

// Count sizes the space. An estimate is 0 only if no point could be found.
func (s *Space) Count() Census {
	c := newCounter(s)
	exact := c.countAll()
	if !exact {
		found := c.legal
		if found == 0 && !s.Empty() {
			found = 1
		}
		c = newCounter(s)
		c.estimate()
		c.raiseTo(found)
	}
	census := Census{Raw: c.below[0], Legal: c.legal, Exact: exact}
	for i, rule := range s.rules {
		census.Rejected = append(census.Rejected, Rejection{Rule: rule.Name, Count: c.rejected[i]})
	}
	return census
}

// counter walks the solver's tree, in which depth d has the first d parameters of its order fixed.
type counter struct {
	space     *Space
	below     []float64 // by depth, how many combinations of the open parameters there are
	lastDepth int       // no rule is due below it, so all that lies under a node there is legal

	box       box // a parameter that is fixed has one value in it
	stepsLeft int
	legal     float64
	rejected  []float64 // by rule
}

func newCounter(s *Space) *counter {
	c := &counter{
		space:    s,
		below:    make([]float64, len(s.Params)+1),
		box:      s.wholeBox(),
		rejected: make([]float64, len(s.rules)),
	}
	c.below[len(s.Params)] = 1
	for depth := len(s.Params) - 1; depth >= 0; depth-- {
		c.below[depth] = c.below[depth+1] * float64(len(s.Params[s.order[depth]].Values))
	}
	for depth, due := range s.due {
		if len(due) > 0 {
			c.lastDepth = depth
		}
	}
	return c
}

// survives checks the rules due at a depth. A node that breaks one is tallied `weight` times.
func (c *counter) survives(depth int, weight float64) bool {
	rule := c.space.brokenRule(depth, c.box.low)
	if rule != noRule {
		c.rejected[rule] += weight * c.below[depth]
	}
	return rule == noRule
}

// countAll walks the whole tree, and reports whether that took few enough steps.
func (c *counter) countAll() bool {
	c.stepsLeft = 6_000_000
	c.walk(0)
	return c.stepsLeft > 0
}

func (c *counter) walk(depth int) {
	if !c.survives(depth, 1) {
		return
	}
	if depth == c.lastDepth {
		c.legal += c.below[depth]
		return
	}
	param := c.space.order[depth]
	c.walkValues(depth, 0, len(c.space.Params[param].Values)-1)
	c.box.free(param)
}

// walkValues walks the subtrees in which the parameter at a depth has the values from low to high.
// It halves the range, so that a bound can reject many values in one step.
func (c *counter) walkValues(depth, low, high int) {
	if low > high || c.stepsLeft <= 0 {
		return
	}
	if low == high || c.space.isBounded(c.space.order[depth]) {
		if !c.narrow(depth, low, high, 1) {
			return
		}
	}
	if low == high {
		c.walk(depth + 1)
		return
	}
	middle := (low + high) / 2
	c.walkValues(depth, low, middle)
	c.walkValues(depth, middle+1, high)
}

// narrow takes a step: it holds the parameter at a depth to some values, and reports whether they
// survive the bounds. Those that do not are tallied `weight` times.
func (c *counter) narrow(depth, low, high int, weight float64) bool {
	c.stepsLeft--
	rule := c.box.narrow(c.space.order[depth], low, high)
	if rule != noRule {
		c.rejected[rule] += weight * float64(high-low+1) * c.below[depth+1]
	}
	return rule == noRule
}

// estimate averages random probes of the tree, as in Knuth's estimate of a backtracking search's size.
func (c *counter) estimate() {
	const maxProbes = 20_000
	c.stepsLeft = 3_000_000
	rng := rand.New(rand.NewPCG(1, 1))
	probes := 0.0
	for probes < maxProbes && c.stepsLeft > 0 {
		c.probe(rng)
		probes++
	}
	c.legal /= probes
	floats.Scale(1/probes, c.rejected)
}

// raiseTo corrects an estimate that is below the number of points known to exist. The probes of a
// very sparse space may all miss.
func (c *counter) raiseTo(found float64) {
	if c.legal < found {
		c.rejected[floats.MaxIdx(c.rejected)] -= found - c.legal
		c.legal = found
	}
}

// probe follows one surviving value at each depth, which then stands for all that survived there.
func (c *counter) probe(rng *rand.Rand) {
	c.box = c.space.wholeBox()
	weight := 1.0
	for depth, param := range c.space.order[:c.lastDepth] {
		var survivors []int
		for value := range c.space.Params[param].Values {
			if c.narrow(depth, value, value, weight) && c.survives(depth+1, weight) {
				survivors = append(survivors, value)
			}
		}
		if len(survivors) == 0 {
			return
		}
		value := survivors[rng.IntN(len(survivors))]
		c.box.narrow(param, value, value)
		weight *= float64(len(survivors))
	}
	c.legal += weight * c.below[c.lastDepth]
}
