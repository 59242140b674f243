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
	for range 200 {
		var rules []Rule
		for range rng.IntN(5) {
			a, b, modulus := rng.IntN(4), rng.IntN(4), 2+rng.IntN(4)
			kept := rng.IntN(modulus)
			rules = append(rules, Rule{"", []int{a, b}, func(p Point) bool { return (1+p[a]+3*p[b])%modulus <= kept }})
		}
		var every, legal []Point
		for i := range 256 {
			p := Point{i >> 6, i >> 4 & 3, i >> 2 & 3, i & 3}
			if every = append(every, p); !slices.ContainsFunc(rules, func(r Rule) bool { return !r.Allows(p) }) {
				legal = append(legal, p)
			}
		}
		for _, space := range []*Space{NewSpace(axes(4, 4), rules), Listed(axes(4, 4), slices.Concat(legal, legal))} {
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
			for _, p := range every {
				_, want := slices.BinarySearchFunc(legal, p, slices.Compare)
				if q := space.Repair(p, -1, rng); space.Legal(p) != want || slices.Equal(p, q) != want || len(legal) > 0 && !space.Legal(q) {
					t.Fatalf("%v (legal: %v) was repaired to %v", p, want, q)
				}
				if q := space.Repair(p, 2, rng); q != nil && q[2] != p[2] {
					t.Fatalf("repairing %v to %v changed the kept parameter", p, q)
				}
			}
		}
	}
}

func TestCount_EstimatesVastSpace(t *testing.T) {
	if got := vast().Count(); got.Raw != 1e12 || got.Exact || math.Abs(got.Legal/1e6-1) > 0.05 {
		t.Errorf("got %+v, want about a million of 10^12", got)
	}
}

func TestLocate(t *testing.T) {
	space := NewSpace([]Param{{"a", []any{int64(1), int64(8), int64(64)}}, {"b", []any{0.5, 2.0}}, {"c", []any{"x", "y"}}}, nil)
	for _, c := range []struct {
		config map[string]any
		want   Point
		exact  bool
	}{
		{space.Config(Point{2, 0, 1}), Point{2, 0, 1}, true},
		{map[string]any{"a": int64(8), "b": int64(2), "c": "x"}, Point{1, 1, 0}, true},
		{map[string]any{"a": int64(50), "b": 0.5, "c": "x"}, Point{2, 0, 0}, false},
		{map[string]any{"a": int64(1), "b": 0.5, "c": "z"}, Point{0, 0, 0}, false},
		{map[string]any{"a": int64(1), "b": 0.5, "c": "x", "d": true}, Point{0, 0, 0}, false},
		{map[string]any{"c": "y"}, Point{0, 0, 1}, false},
	} {
		if got, exact := space.Locate(c.config); !slices.Equal(got, c.want) || exact != c.exact {
			t.Errorf("Locate(%v) = %v, %v; want %v, %v", c.config, got, exact, c.want, c.exact)
		}
	}
}

func TestCount_BoundsItsWork(t *testing.T) {
	checks := 0
	space := NewSpace(axes(4, 1000), []Rule{{"even", []int{0, 1, 2, 3}, func(p Point) bool { checks++; return (p[0]+p[1]+p[2]+p[3])%2 == 0 }}})
	if got := space.Count(); math.Abs(got.Legal/5e11-1) > 0.01 || math.Abs(got.Rejected[0].Count/5e11-1) > 0.01 || checks > 8_000_000 {
		t.Errorf("got %+v after %d checks", got, checks)
	}
}
