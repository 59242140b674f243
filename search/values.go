package search

import (
	"math"
	"slices"
)

// Config returns a point's values by name.
func (s *Space) Config(p Point) map[string]any {
	config := make(map[string]any, len(p))
	for i, param := range s.Params {
		config[param.Name] = param.Values[p[i]]
	}
	return config
}

// Locate returns the point closest to a config, legal or not, and whether it is that config
// exactly. A number that a parameter lacks becomes the nearest that it has.
func (s *Space) Locate(config map[string]any) (Point, bool) {
	p := make(Point, len(s.Params))
	allExact := len(config) == len(s.Params)
	for i, param := range s.Params {
		index, exact := param.locate(config[param.Name])
		p[i] = index
		allExact = allExact && exact
	}
	return p, allExact
}

// locate returns the index of the value nearest to want, and whether it is that value.
func (p Param) locate(want any) (index int, exact bool) {
	if index := slices.Index(p.Values, want); index >= 0 {
		return index, true
	}
	gap := func(v any) float64 { return math.Abs(number(v) - number(want)) }
	for i, v := range p.Values {
		if gap(v) < gap(p.Values[index]) {
			index = i
		}
	}
	// A float with no fraction comes back from text as an integer.
	_, hasFloat := p.Values[index].(float64)
	_, wantsInteger := want.(int64)
	return index, hasFloat && wantsInteger && gap(p.Values[index]) == 0
}

// position returns how far along its list a value is, from 0 to 1.
func (p Param) position(index int) float64 { return float64(index) / float64(max(len(p.Values)-1, 1)) }

// isWord reports whether a value is text. Words have no order.
func isWord(v any) bool {
	_, isText := v.(string)
	return isText
}

// number returns a value as a float, or 0 if it is not a number.
func number(v any) float64 {
	if integer, ok := v.(int64); ok {
		return float64(integer)
	}
	float, _ := v.(float64)
	return float
}

// roundValues marks the values that are zero, powers of two, or not integers at all. Warps, memory
// transactions and tensor-core tiles come in powers of two, so those values are the likeliest to be fast.
func roundValues(param Param) []bool {
	round := make([]bool, len(param.Values))
	for i, v := range param.Values {
		n, isInteger := v.(int64)
		round[i] = !isInteger || n&(n-1) == 0
	}
	return round
}

// coarseValues returns the indices of a parameter's values on the coarse grid: at most six, and
// round ones where it has two or more.
func (s *Space) coarseValues(param int) []int {
	const most = 6
	values := slices.DeleteFunc(s.allValues(param), func(value int) bool { return !s.round[param][value] })
	if len(values) < 2 {
		values = s.allValues(param)
	}
	if len(values) <= most {
		return values
	}
	spread := make([]int, most)
	for i := range spread {
		spread[i] = values[i*(len(values)-1)/(most-1)]
	}
	return spread
}

// allValues returns the indices of a parameter's values, in a list that the caller may change.
func (s *Space) allValues(param int) []int {
	all := make([]int, len(s.Params[param].Values))
	for i := range all {
		all[i] = i
	}
	return all
}
