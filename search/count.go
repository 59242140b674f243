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

// Count sizes the space.
func (s *Space) Count() Census {
	const walkSteps, probeSteps, probes = 6_000_000, 3_000_000, 20_000
	below, last := make([]float64, len(s.Params)+1), 0
	below[len(s.Params)] = 1
	for depth := len(s.Params) - 1; depth >= 0; depth-- {
		below[depth] = below[depth+1] * float64(len(s.Params[s.order[depth]].Values))
		if last == 0 && len(s.due[depth+1]) > 0 {
			last = depth + 1
		}
	}

	census := Census{Raw: below[0], Exact: true}
	rejected, p, steps := make([]float64, len(s.rules)), make(Point, len(s.Params)), walkSteps
	rng := rand.New(rand.NewPCG(1, 1))
	// An estimate follows one surviving value at each level, weighted by how many survive.
	var walk func(depth int, weight float64)
	walk = func(depth int, weight float64) {
		if depth == last {
			census.Legal += weight * below[depth]
			return
		}
		param, survivors := s.order[depth], []int(nil)
		for v := 0; v < len(s.Params[param].Values) && (steps > 0 || !census.Exact); v++ {
			p[param], steps = v, steps-1
			if r := s.broken(depth+1, p); r >= 0 {
				rejected[r] += weight * below[depth+1]
			} else if census.Exact {
				walk(depth+1, weight)
			} else {
				survivors = append(survivors, v)
			}
		}
		if len(survivors) > 0 {
			p[param] = survivors[rng.IntN(len(survivors))]
			walk(depth+1, weight*float64(len(survivors)))
		}
	}

	if r := s.broken(0, p); r >= 0 {
		rejected[r] = census.Raw
	} else if walk(0, 1); steps <= 0 {
		census.Legal, census.Exact = 0, false
		clear(rejected)
		made := 0.0
		for steps = probeSteps; made < probes && steps > 0; made++ {
			walk(0, 1)
		}
		census.Legal /= made
		floats.Scale(1/made, rejected)
	}
	for r, rule := range s.rules {
		census.Rejected = append(census.Rejected, Rejection{rule.Name, rejected[r]})
	}
	return census
}
