package search

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStrategies_DefaultComesFirst(t *testing.T) {
	if got := Strategies()[0]; got != "auto" {
		t.Errorf("the first strategy is %s", got)
	}
}

func TestNew_UnknownStrategy(t *testing.T) {
	if _, err := New("anneal", terraced(), 1); err == nil {
		t.Error("no error")
	}
}

func TestAsk_TinySpaces(t *testing.T) {
	times := []func(Point) float64{
		func(p Point) float64 { return float64(1 + p[0] + p[1]) },
		func(Point) float64 { return 1 },
		func(Point) float64 { return math.Inf(1) },
	}
	eachStrategy(t, func(t *testing.T, strategy string) {
		for _, size := range []int{0, 1, 2, 7, 30} {
			ruled := underOneRule(axes(2, 6), func(p Point) bool { return 6*p[0]+p[1] >= 36-size })
			for _, space := range []*Space{ruled, Listed(ruled.Params, slices.Collect(ruled.All()))} {
				for _, budget := range []int{1, 1000} {
					for _, time := range times {
						if got := len(spend(t, begin(t, strategy, space, 1), budget, time)); got != min(size, budget) {
							t.Errorf("%d trials of %d configs on a budget of %d", got, size, budget)
						}
					}
				}
			}
		}
		for _, fixed := range [][]Param{nil, axes(3, 1)} {
			if got := len(spend(t, begin(t, strategy, NewSpace(fixed, nil), 1), 10, times[1])); got != 1 {
				t.Errorf("%d trials of %d parameters with no choice", got, len(fixed))
			}
		}
	})
}

func TestAsk_SeedDecides(t *testing.T) {
	eachStrategy(t, func(t *testing.T, strategy string) {
		run := func(seed uint64) []Result { return spend(t, begin(t, strategy, terraced(), seed), 60, bowl) }
		if diff := cmp.Diff(run(1), run(1)); diff != "" {
			t.Errorf("the same seed gave another search:\n%s", diff)
		}
		if strategy != "exhaustive" && cmp.Equal(run(1), run(2)) {
			t.Error("another seed gave the same search")
		}
	})
}

func TestAsk_BatchSizeIsFreeUnlessAdaptive(t *testing.T) {
	eachStrategy(t, func(t *testing.T, strategy string) {
		s := begin(t, strategy, terraced(), 1)
		if s.Adaptive() {
			return
		}
		inTwoBatches := slices.Concat(s.Ask(3), s.Ask(29))
		inOneBatch := begin(t, strategy, terraced(), 1).Ask(32)
		if diff := cmp.Diff(inOneBatch, inTwoBatches); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTell_Resumes(t *testing.T) {
	eachStrategy(t, func(t *testing.T, strategy string) {
		whole := spend(t, begin(t, strategy, terraced(), 1), 240, bowl)
		for _, stop := range []int{4, 40, 220} {
			resumed := begin(t, strategy, terraced(), 1)
			for _, r := range whole[:stop] {
				resumed.Tell(r)
			}
			if diff := cmp.Diff(whole[stop:stop+20], spend(t, resumed, 20, bowl)); diff != "" {
				t.Errorf("resumed after %d trials:\n%s", stop, diff)
			}
		}
	})
}

func TestAsk_SamplesVastSpace(t *testing.T) {
	eachStrategy(t, func(t *testing.T, strategy string) {
		space := vast()
		checks := 0
		allows := space.rules[0].Allows
		space.rules[0].Allows = func(p Point) bool {
			checks++
			return allows(p)
		}
		if got := len(spend(t, begin(t, strategy, space, 1), 100, bowl)); got != 100 || checks > 1_000_000 {
			t.Errorf("%d trials, and a rule was checked %d times", got, checks)
		}
	})
}

func TestAsk_GivesUpOnHopelessSpace(t *testing.T) {
	only := slices.Repeat(Point{7}, 12)
	space := underOneRule(axes(12, 10), func(p Point) bool { return slices.Equal(p, only) })
	s := begin(t, "auto", space, 1)
	s.Start(only)
	if diff := cmp.Diff([]Point{only}, s.Ask(4)); diff != "" {
		t.Error(diff)
	}
}

func TestAsk_LeavesFailingCoarseGrid(t *testing.T) {
	for _, strategy := range []string{"auto", "evolve", "grid"} {
		results := spend(t, begin(t, strategy, terraced(), 1), 60, func(p Point) float64 {
			if p[5] != 2 {
				return math.Inf(1)
			}
			return 1
		})
		if fastest(results) != 1 {
			t.Errorf("%s found no config that works", strategy)
		}
	}
}

func TestAsk_BeatsRandom(t *testing.T) {
	score := func(strategy string) (mean float64) {
		for seed := range uint64(8) {
			mean += 1 / fastest(spend(t, begin(t, strategy, terraced(), seed), 80, bowl)) / 8
		}
		return mean
	}
	random := score("random")
	for strategy, least := range map[string]float64{"auto": 0.99, "evolve": random + 0.1, "grid": random + 0.1} {
		if got := score(strategy); got < least {
			t.Errorf("%s reached %.3f of the optimum, want %.3f", strategy, got, least)
		}
	}
}

func TestStaleness(t *testing.T) {
	s := begin(t, "auto", terraced(), 1)
	time := 1000.0
	shrinkingBy := func(factor float64) func(Point) float64 {
		return func(Point) float64 {
			time *= factor
			return time
		}
	}
	spend(t, s, 100, shrinkingBy(0.99))
	if got := s.Staleness(); got != 0 {
		t.Errorf("staleness %v while every trial gains", got)
	}
	spend(t, s, 120, shrinkingBy(0.99999))
	if got := s.Staleness(); got < 1 {
		t.Errorf("staleness %v after 120 trials that gained only noise", got)
	}
}
