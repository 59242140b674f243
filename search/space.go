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
	MaxParams = 64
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
	for _, v := range p {
		key = binary.BigEndian.AppendUint16(key, uint16(v))
	}
	return string(key)
}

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

// Space is the points that every rule allows. It is explored, never listed, so it may be vast.
// It is as safe for concurrent use as its rules are.
type Space struct {
	Params []Param

	rules []Rule
	order []int    // parameters, in the order that the solver fixes them
	due   [][]int  // due[d] are the rules decided once d parameters are fixed
	reads []uint64 // each rule's parameters, as bits
	round [][]bool // which values are on the coarse grid
	rows  []Point  // all the points, sorted, if they were given as a list
	index trie
}

// NewSpace returns the space of params under rules.
func NewSpace(params []Param, rules []Rule) *Space {
	s := &Space{Params: params, rules: rules, due: make([][]int, len(params)+1)}
	for _, p := range params {
		round := make([]bool, len(p.Values))
		for i, v := range p.Values {
			n, isInteger := v.(int64)
			round[i] = !isInteger || n&(n-1) == 0
		}
		s.round = append(s.round, round)
	}
	for _, r := range rules {
		var reads uint64
		for _, p := range r.Params {
			reads |= 1 << p
		}
		s.reads = append(s.reads, reads)
	}
	s.schedule()
	return s
}

// schedule orders the parameters so that rules are decided as early as they can be.
func (s *Space) schedule() {
	var fixed uint64
	placed := make([]bool, len(s.rules))
	for depth := 0; ; depth++ {
		next, fewest := bits.TrailingZeros64(^fixed), MaxParams+1
		for r, reads := range s.reads {
			if open := bits.OnesCount64(reads &^ fixed); open == 0 && !placed[r] {
				placed[r], s.due[depth] = true, append(s.due[depth], r)
			} else if open > 0 && open < fewest {
				next, fewest = bits.TrailingZeros64(reads&^fixed), open
			}
		}
		if depth == len(s.Params) {
			return
		}
		s.order, fixed = append(s.order, next), fixed|1<<next
	}
}

// Legal reports whether p is in the space.
func (s *Space) Legal(p Point) bool {
	if s.rows != nil {
		return s.index.holds(p)
	}
	for depth := range s.due {
		if s.broken(depth, p) >= 0 {
			return false
		}
	}
	return true
}

func (s *Space) broken(depth int, p Point) int {
	for _, r := range s.due[depth] {
		if !s.rules[r].Allows(p) {
			return r
		}
	}
	return -1
}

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
	p, exact := make(Point, len(s.Params)), len(config) == len(s.Params)
	for i, param := range s.Params {
		want := config[param.Name]
		if p[i] = slices.Index(param.Values, want); p[i] >= 0 {
			continue
		}
		p[i] = 0
		gap := func(v any) float64 { return max(number(v)-number(want), number(want)-number(v)) }
		for j, v := range param.Values {
			if gap(v) < gap(param.Values[p[i]]) {
				p[i] = j
			}
		}
		// A float with no fraction comes back from text as an integer.
		_, isFloat := param.Values[p[i]].(float64)
		exact = exact && isFloat && want == int64(number(want)) && gap(param.Values[p[i]]) == 0
	}
	return p, exact
}

func number(v any) float64 {
	if i, ok := v.(int64); ok {
		return float64(i)
	}
	f, _ := v.(float64)
	return f
}

// coarse returns a parameter's values on the coarse grid: at most six, and powers of two where it
// has some.
func (s *Space) coarse(param int) []int {
	var picks []int
	for i, round := range s.round[param] {
		if round {
			picks = append(picks, i)
		}
	}
	if len(picks) < 2 {
		picks = s.every(param)
	}
	const most = 6
	if len(picks) <= most {
		return picks
	}
	spread := make([]int, most)
	for i := range spread {
		spread[i] = picks[i*(len(picks)-1)/(most-1)]
	}
	return spread
}

func (s *Space) every(param int) []int {
	all := make([]int, len(s.Params[param].Values))
	for i := range all {
		all[i] = i
	}
	return all
}

// Varying lists the parameters that have a choice.
func (s *Space) Varying() []int {
	var varying []int
	for i, p := range s.Params {
		if len(p.Values) > 1 {
			varying = append(varying, i)
		}
	}
	return varying
}
