package tuner

import (
	"context"
	"slices"
	"testing"

	"github.com/tuna-autotuner/tuna/search"
)

// suggesting is a script that suggests some values of x.
type suggesting struct {
	*script
	xs    []int64
	asked int
}

func (s *suggesting) Suggest(context.Context, *Task) (configs []Values, _ error) {
	s.asked++
	for _, x := range s.xs {
		configs = append(configs, Values{"x": x})
	}
	return configs, nil
}

func TestSuggestionsAreTriedFirstAndReachTheFinals(t *testing.T) {
	// The search covers x below 100. 150 is legal but pruned, and 999 is not legal.
	task := grid(1, 200)
	task.Space = func() (*search.Space, error) { return grid(1, 100).Space() }
	s := &suggesting{script: &script{us: valley(999)}, xs: []int64{77, 150, 999}}
	cards := []Card{{Evaluator: s, GPU: testGPU}}
	f := newFixture(t)
	result := f.tuneOn(cards, Options{Trials: 2}, task)[0]
	if !slices.Equal(s.tried(), []int{0, 77}) || result.Winner.Config["x"] != int64(150) {
		t.Errorf("it tried %v, and the winner is %v", s.tried(), result.Winner.Config)
	}
	f.tuneOn(cards, Options{Trials: 2}, task)
	if s.asked != 1 {
		t.Errorf("the evaluator was asked %d times, though the second run had nothing to do", s.asked)
	}
}

// comparing is a script whose user runs some values of x today.
type comparing struct {
	*script
	untuned []Values
}

func (c comparing) Untuned(context.Context, *Task) ([]Values, error) { return c.untuned, nil }

func TestAGainIsOverWhatRunsWithoutTuning(t *testing.T) {
	us := func(c call) float64 { return 100 + float64((c.x-5)*(c.x-5)) }
	for want, untuned := range map[float64][]Values{125: nil, 0: {}, 101: {{"x": int64(50)}, {"x": int64(6)}}} {
		cards := []Card{{Evaluator: comparing{script: &script{us: us}, untuned: untuned}, GPU: testGPU}}
		if got := newFixture(t).tuneOn(cards, Options{}, grid(1, 20))[0].Winner.DefaultUS; got != want {
			t.Errorf("beside %v it compares with %g µs, not %g", untuned, got, want)
		}
	}
}
