package search

import (
	"fmt"
	"math"
	"testing"
)

// axes returns `count` parameters with the values 1 to `size`.
func axes(count, size int) []Param {
	params := make([]Param, count)
	for i := range params {
		params[i].Name = fmt.Sprint("p", i)
		for v := range size {
			params[i].Values = append(params[i].Values, int64(v+1))
		}
	}
	return params
}

// vast has 10^12 combinations, of which one in a million is legal: of each two parameters, the
// first decides the second.
func vast() *Space {
	var rules []Rule
	for i := range 6 {
		allows := func(p Point) bool { return (p[i]+p[i+6])%10 == i }
		rules = append(rules, Rule{Name: fmt.Sprint("pair ", i), Params: []int{i, i + 6}, Allows: allows})
	}
	return NewSpace(axes(12, 10), rules)
}

// terraced has 6^6 combinations, less those that one rule rejects.
func terraced() *Space {
	area := Rule{Name: "area", Params: []int{0, 1}, Allows: func(p Point) bool { return p[0]*p[1] <= 12 }}
	return NewSpace(axes(6, 6), []Rule{area})
}

// underOneRule returns the space of params under a rule that reads them all.
func underOneRule(params []Param, allows func(Point) bool) *Space {
	rule := Rule{Name: "only", Allows: allows}
	for i := range params {
		rule.Params = append(rule.Params, i)
	}
	return NewSpace(params, []Rule{rule})
}

// bowl is a made-up time, 1 at its lowest. Earlier parameters matter more, and some configs fail.
func bowl(p Point) float64 {
	if p[2] == 0 && p[3] > 3 {
		return math.Inf(1)
	}
	time := 1.0
	for i, v := range p {
		time += float64(abs(v-(2+i%3))) / float64(3+2*i)
	}
	return time
}

func begin(t testing.TB, strategy string, space *Space, seed uint64) *Search {
	t.Helper()
	s, err := New(strategy, space, seed)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// spend runs up to `budget` more trials in batches of 4, and checks that each is legal and new.
func spend(t testing.TB, s *Search, budget int, time func(Point) float64) (results []Result) {
	t.Helper()
	tried := map[string]bool{}
	for _, r := range s.told {
		tried[r.Point.Key()] = true
	}
	for len(results) < budget {
		want := min(4, budget-len(results))
		batch := s.Ask(want)
		if len(batch) > want {
			t.Fatalf("asked for %d and got %d", want, len(batch))
		}
		if len(batch) == 0 {
			break
		}
		for _, p := range batch {
			if !s.space.Legal(p) || tried[p.Key()] {
				t.Fatalf("%v is illegal, or was tried before", p)
			}
			tried[p.Key()] = true
			result := Result{Point: p, Time: time(p)}
			results = append(results, result)
			s.Tell(result)
		}
	}
	return results
}

func fastest(results []Result) float64 { return sortedByTime(results)[0].Time }

func eachStrategy(t *testing.T, test func(t *testing.T, strategy string)) {
	for _, strategy := range Strategies() {
		t.Run(strategy, func(t *testing.T) { test(t, strategy) })
	}
}
