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
