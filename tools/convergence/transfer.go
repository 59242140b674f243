package main

import (
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/paramstore"
)

const briefTrials, longTrials = 30, 100

// transferScores is one space's scores: brief alone, long alone, and brief with transfer.
type transferScores [3]float64

// compareTransfer tunes each recording alone, and then briefly in a store that holds the others' results.
func compareTransfer(spaces []*space, seeds uint64) (table.Table, error) {
	means := make([]transferScores, len(spaces))
	for seed := range seeds {
		scores, err := scoreTransfer(spaces, seed+1)
		if err != nil {
			return nil, err
		}
		for i := range spaces {
			floats.AddScaled(means[i][:], 1/float64(seeds), scores[i][:])
		}
	}

	rows := table.Table{{"recording", "configs", "30 trials alone", "100 trials alone", "30 trials with transfer"}}
	var overall transferScores
	for i, s := range spaces {
		rows.Add(row([]string{s.Name, strconv.Itoa(s.configs)}, means[i][:]...)...)
		floats.AddScaled(overall[:], 1/float64(len(spaces)), means[i][:])
	}
	rows.Add(row([]string{"mean", ""}, overall[:]...)...)
	return rows, nil
}

// scoreTransfer returns each space's scores for one seed.
func scoreTransfer(spaces []*space, seed uint64) ([]transferScores, error) {
	var alone []paramstore.Update
	for _, s := range spaces {
		run, err := s.tune("auto", seed, longTrials)
		if err != nil {
			return nil, err
		}
		alone = append(alone, run)
	}
	var scores []transferScores
	for i, s := range spaces {
		others := slices.Concat(alone[:i], alone[i+1:])
		helped, err := s.tune("auto", seed, briefTrials, others...)
		if err != nil {
			return nil, err
		}
		scores = append(scores, transferScores{
			s.score(alone[i], briefTrials),
			s.score(alone[i], longTrials),
			s.score(helped, briefTrials),
		})
	}
	return scores, nil
}
