package search

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStart_ComesFirstAndLegal(t *testing.T) {
	eachStrategy(t, func(t *testing.T, strategy string) {
		s := begin(t, strategy, terraced(), 1)
		legal := Point{1, 2, 3, 4, 5, 0}
		illegal := Point{4, 4, 1, 1, 1, 1}
		s.Start(legal)
		s.Start(legal)
		s.Start(illegal)
		batch := s.Ask(2)
		if !slices.Equal(batch[0], legal) || !s.space.Legal(batch[1]) || s.differences(batch[1], illegal) != 1 {
			t.Errorf("got %v", batch)
		}
	})
}

// scoreAfterLearning returns auto's mean share of bowl's optimum, once it has learnt from the neighbours.
func scoreAfterLearning(t *testing.T, trials int, neighbours ...func(Point) float64) (mean float64) {
	t.Helper()
	const seeds = 48 // at which the mean's standard error is under 0.007, and the tests' limits are four of those away
	for seed := range uint64(seeds) {
		var learnt [][]Result
		for _, time := range neighbours {
			learnt = append(learnt, spend(t, begin(t, "auto", terraced(), seed+100), 60, time))
		}
		s := begin(t, "auto", terraced(), seed)
		s.Learn(learnt)
		mean += 1 / fastest(spend(t, s, trials, bowl)) / seeds
	}
	return mean
}

func TestLearn_SavesTrials(t *testing.T) {
	// Each neighbour has another scale, and its optimum a step away.
	shifted := func(param int, scale float64) func(Point) float64 {
		return func(p Point) float64 { return scale * bowl(p.with(param, p[param]+1)) }
	}
	alone := scoreAfterLearning(t, 16)
	helped := scoreAfterLearning(t, 16, shifted(0, 1000), shifted(4, 0.01))
	if helped < 0.94 || helped < alone+0.3 {
		t.Errorf("%.3f of the optimum with neighbours, %.3f alone", helped, alone)
	}
}

func TestLearn_RecoversFromMisleadingNeighbour(t *testing.T) {
	if got := scoreAfterLearning(t, 100, func(p Point) float64 { return 1 / min(bowl(p), 9) }); got < 0.98 {
		t.Errorf("%.3f of the optimum", got)
	}
}

// A small batch wants small tiles, and a large one the opposite.
func TestLearn_SoonLeavesNeighboursOfAnotherSize(t *testing.T) {
	const seeds = 48
	bestAt := func(value int) func(Point) float64 {
		return func(p Point) float64 {
			time := 1.0
			for _, v := range p {
				time *= 1 + float64(abs(v-value))/8
			}
			return time
		}
	}
	space := NewSpace(axes(6, 6), nil)
	mean := 0.0
	for seed := range uint64(seeds) {
		var small [][]Result
		for i := range uint64(4) {
			small = append(small, spend(t, begin(t, "auto", space, 100*i+seed), 16, bestAt(0)))
		}
		s := begin(t, "auto", space, seed)
		s.Learn(small)
		mean += 1 / fastest(spend(t, s, 16, bestAt(5))) / seeds
	}
	if mean < 0.94 {
		t.Errorf("%.3f of the optimum", mean)
	}
}

func TestLearn_IgnoresNeighboursWithNoTimes(t *testing.T) {
	s := begin(t, "auto", terraced(), 1)
	s.Learn([][]Result{nil, {{Point: Point{0, 0, 0, 0, 0, 0}, Time: math.Inf(1)}}})
	if diff := cmp.Diff(spend(t, begin(t, "auto", terraced(), 1), 20, bowl), spend(t, s, 20, bowl)); diff != "" {
		t.Error(diff)
	}
}

func TestLearnMetric_FindsWhatMatters(t *testing.T) {
	time := func(p Point) float64 { return float64(p[4]*7%6) + float64(p[0])/100 }
	results := spend(t, begin(t, "random", terraced(), 1), 60, time)
	weights := learnMetric(terraced(), [][]sample{scoreResults(sortedByTime(results))}).weights
	if others := slices.Max(slices.Delete(slices.Clone(weights), 4, 5)); weights[4] < 2*others {
		t.Errorf("weights %.2f, want the fifth to stand out", weights)
	}
}
