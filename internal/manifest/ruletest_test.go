package manifest_test

import (
	"math/rand/v2"
	"testing"

	"github.com/tuna-autotuner/tuna/search"
)

// One rule ties six parameters of 100 values each, and allows one combination in two million.
func TestTightRuleIsCountedAndSampled(t *testing.T) {
	in, err := bind("testdata/tight-rule/kernel.yaml", nil)
	check(t, err)
	space, err := in.Space(nil)
	check(t, err)
	if got := space.Count(); !got.Exact || got.Legal != 550_032 || got.Legal+got.Rejected[0].Count != got.Raw {
		t.Errorf("got %+v", got)
	}

	rng := rand.New(rand.NewPCG(1, 1))
	aboveOne := make([]int, len(space.Params))
	for range 600 {
		for param, index := range space.Sample(rng) {
			aboveOne[param] += min(index, 1)
		}
	}
	for param, count := range aboveOne {
		if count < 150 {
			t.Errorf("%s was above 1 in only %d of 600 samples", space.Params[param].Name, count)
		}
	}

	for _, strategy := range search.Strategies() {
		s, err := search.New(strategy, space, 1)
		check(t, err)
		for range 10 {
			batch := s.Ask(4)
			if len(batch) != 4 {
				t.Fatalf("%s proposed %v", strategy, batch)
			}
			for _, p := range batch {
				check(t, in.Check(space.Config(p)))
				s.Tell(search.Result{Point: p, Time: 1 + rng.Float64()})
			}
		}
		s.Close()
	}
}
