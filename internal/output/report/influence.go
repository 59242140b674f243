package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// minTrials is how many trials with a time it takes to judge the parameters.
const minTrials = 12

// influenceOf returns, by parameter, the share of the variance in trials' ranks that its value explains.
// Ranks, unlike times, are not swamped by a few very slow configs.
func influenceOf(trials []paramstore.Trial) map[string]float64 {
	trials = where(trials, hasTime)
	slices.SortStableFunc(trials, func(a, b paramstore.Trial) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	ranks := centredRanks(trials)
	total := floats.Dot(ranks, ranks)
	if len(trials) < minTrials || total == 0 {
		return nil
	}
	shares := map[string]float64{}
	for name := range trials[0].Config {
		groups := groupByValue(trials, ranks, name)
		if len(groups) == 1 || len(groups) == len(trials) {
			continue // with one value, or a new one in every trial, there is nothing to compare
		}
		unexplained := total
		for _, g := range groups {
			unexplained -= g.rankSum * g.rankSum / g.count
		}
		// Adjusted as R² is, or a parameter with many values would seem to matter by chance.
		shares[name] = rounded(1 - unexplained/total*float64(len(trials)-1)/float64(len(trials)-len(groups)))
	}
	return shares
}

// centredRanks returns the ranks of sorted trials, less their mean. Ties share a rank.
func centredRanks(sorted []paramstore.Trial) []float64 {
	ranks := make([]float64, 0, len(sorted))
	for len(ranks) < len(sorted) {
		from := len(ranks)
		to := from
		for to < len(sorted) && sorted[to].TimeUS == sorted[from].TimeUS {
			to++
		}
		for range to - from {
			ranks = append(ranks, float64(from+to-len(sorted))/2)
		}
	}
	return ranks
}

// valueGroup is the trials that share a value of some parameter.
type valueGroup struct{ rankSum, count float64 }

// groupByValue returns a list, not a map, so that sums over it come out the same every time.
func groupByValue(trials []paramstore.Trial, ranks []float64, param string) []valueGroup {
	var groups []valueGroup
	indexOf := map[any]int{}
	for i, t := range trials {
		value := t.Config[param]
		if _, isList := value.([]any); isList {
			value = rules.Spell(value) // a list cannot be a map's key
		}
		if _, known := indexOf[value]; !known {
			indexOf[value] = len(groups)
			groups = append(groups, valueGroup{})
		}
		group := &groups[indexOf[value]]
		group.rankSum += ranks[i]
		group.count++
	}
	return groups
}
