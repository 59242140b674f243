package main

import (
	"gonum.org/v1/gonum/floats"

	"github.com/tuna-autotuner/tuna/internal/text/table"
)

var strategies = []string{"auto", "evolve", "grid", "random"}

// compareStrategies gives each strategy's mean score as its trials go by, and plots it if there is a path.
func compareStrategies(spaces []*space, seeds uint64, plotPath string) (table.Table, error) {
	scores := table.Table{{"strategy", "50 trials", "100 trials", "200 trials"}}
	var curves [][]float64
	for _, strategy := range strategies {
		curve, err := meanCurve(spaces, strategy, seeds, 200)
		if err != nil {
			return nil, err
		}
		scores.Add(row([]string{strategy}, curve[50-1], curve[100-1], curve[200-1])...)
		curves = append(curves, curve)
	}
	if plotPath == "" {
		return scores, nil
	}
	return scores, draw(plotPath, curves)
}

// meanCurve returns the score after each trial, averaged over the spaces and the seeds.
func meanCurve(spaces []*space, strategy string, seeds uint64, trials int) ([]float64, error) {
	mean := make([]float64, trials)
	weight := 1 / float64(seeds) / float64(len(spaces))
	for _, s := range spaces {
		for seed := range seeds {
			run, err := s.tune(strategy, seed+1, trials)
			if err != nil {
				return nil, err
			}
			floats.AddScaled(mean, weight, s.curve(run, trials))
		}
	}
	return mean, nil
}
