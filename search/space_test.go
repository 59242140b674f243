package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestSpace_AgreesWithBruteForce checks random rules against a plain walk of every combination.
func TestSpace_AgreesWithBruteForce(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var combinations []Point
	for i := range 256 {
		combinations = append(combinations, Point{i >> 6, i >> 4 & 3, i >> 2 & 3, i & 3})
	}
	for range 200 {
		rules := randomRules(rng)
		legal := slices.DeleteFunc(slices.Clone(combinations), func(p Point) bool {
			return slices.ContainsFunc(rules, func(r Rule) bool { return !r.Allows(p) })
		})
		spaces := []*Space{NewSpace(axes(4, 4), rules), withBounds(rules, combinations), Listed(axes(4, 4), slices.Concat(legal, legal))}
		for _, space := range spaces {
			checkAllAndCount(t, space, legal)
			for _, p := range combinations {
				checkRepair(t, space, p, legal, rng)
			}
		}
	}
}

// randomRules returns up to four rules, each on one or two of four parameters.
func randomRules(rng *rand.Rand) (rules []Rule) {
	for range rng.IntN(5) {
		a, b := rng.IntN(4), rng.IntN(4)
		modulus := 2 + rng.IntN(4)
		kept := rng.IntN(modulus)
		rules = append(rules, Rule{Params: []int{a, b}, Allows: func(p Point) bool { return (1+p[a]+3*p[b])%modulus <= kept }})
	}
	return rules
}

// withBounds returns the space of random rules, where every other one has a perfect bound.
func withBounds(rules []Rule, combinations []Point) *Space {
	space := NewSpace(axes(4, 4), rules)
	for i := 0; i < len(rules); i += 2 {
		space.Bound(i, func(low, high Point) bool {
			return !slices.ContainsFunc(combinations, func(p Point) bool {
				for param, value := range p {
					if value < low[param] || value > high[param] {
						return false
					}
				}
				return rules[i].Allows(p)
			})
		})
	}
	return space
}

func checkAllAndCount(t *testing.T, space *Space, legal []Point) {
	t.Helper()
	if got := slices.SortedFunc(space.All(), slices.Compare); !slices.EqualFunc(got, legal, slices.Equal) {
		t.Fatalf("All: %s", cmp.Diff(legal, got))
	}
	census := space.Count()
	total := census.Legal
	for _, r := range census.Rejected {
		total += r.Count
	}
	if !census.Exact || census.Legal != float64(len(legal)) || total != 256 || space.Empty() != (len(legal) == 0) {
		t.Fatalf("%+v, want %d legal", census, len(legal))
	}
}

func checkRepair(t *testing.T, space *Space, p Point, legal []Point, rng *rand.Rand) {
	t.Helper()
	_, isLegal := slices.BinarySearchFunc(legal, p, slices.Compare)
	if space.Legal(p) != isLegal {
		t.Fatalf("Legal(%v) is not %v", p, isLegal)
	}
	repaired := space.Repair(p, noParam, rng)
	if slices.Equal(p, repaired) != isLegal || (len(legal) > 0 && !space.Legal(repaired)) {
		t.Fatalf("%v (legal: %v) was repaired to %v", p, isLegal, repaired)
	}
	if q := space.Repair(p, 2, rng); q != nil && q[2] != p[2] {
		t.Fatalf("repairing %v to %v changed the kept parameter", p, q)
	}
}

func TestLocate(t *testing.T) {
	space := NewSpace([]Param{
		{Name: "a", Values: []any{int64(1), int64(8), int64(64)}},
		{Name: "b", Values: []any{0.5, 2.0}},
		{Name: "c", Values: []any{"x", "y"}},
	}, nil)
	for _, c := range []struct {
		config map[string]any
		want   Point
		exact  bool
	}{
		{config: space.Config(Point{2, 0, 1}), want: Point{2, 0, 1}, exact: true},
		{config: map[string]any{"a": int64(8), "b": int64(2), "c": "x"}, want: Point{1, 1, 0}, exact: true},
		{config: map[string]any{"a": int64(50), "b": 0.5, "c": "x"}, want: Point{2, 0, 0}},
		{config: map[string]any{"a": int64(1), "b": 0.5, "c": "z"}, want: Point{0, 0, 0}},
		{config: map[string]any{"a": int64(1), "b": 0.5, "c": "x", "d": true}, want: Point{0, 0, 0}},
		{config: map[string]any{"c": "y"}, want: Point{0, 0, 1}},
	} {
		if got, exact := space.Locate(c.config); !slices.Equal(got, c.want) || exact != c.exact {
			t.Errorf("Locate(%v) = %v, %v; want %v, %v", c.config, got, exact, c.want, c.exact)
		}
	}
}

func TestCount_EstimatesVastSpace(t *testing.T) {
	if got := vast().Count(); got.Raw != 1e12 || got.Exact || math.Abs(got.Legal/1e6-1) > 0.05 {
		t.Errorf("got %+v, want about a million of 10^12", got)
	}
}

func TestCount_NeverEstimatesLessThanItFound(t *testing.T) {
	got := underOneRule(axes(6, 100), func(p Point) bool { return slices.Max(p) < 3 }).Count()
	if got.Exact || got.Legal < 27 || got.Legal+got.Rejected[0].Count != got.Raw {
		t.Errorf("got %+v of a space with 729 points", got)
	}
}

func TestCount_BoundsItsWork(t *testing.T) {
	checks := 0
	got := underOneRule(axes(4, 1000), func(p Point) bool {
		checks++
		return (p[0]+p[1]+p[2]+p[3])%2 == 0
	}).Count()
	if math.Abs(got.Legal/5e11-1) > 0.01 || math.Abs(got.Rejected[0].Count/5e11-1) > 0.01 || checks > 8_000_000 {
		t.Errorf("got %+v after %d checks", got, checks)
	}
}
