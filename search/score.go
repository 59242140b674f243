package search

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"
)

// sample is a result as the model sees it.
type sample struct {
	point Point
	score float64 // lower is faster
}

func sortedByTime(results []Result) []Result {
	return slices.SortedStableFunc(slices.Values(results), func(a, b Result) int { return cmp.Compare(a.Time, b.Time) })
}

// scoreResults turns the sorted results that did not fail into samples of about mean 0 and
// variance 1, which is the same scale in every problem.
//
// A score is a third rank, and the rest speed. Rank alone would make much of the noise among configs that
// are as good as tied, and speed alone would hide the last few percent. Neither is swayed by how
// slow the slowest configs are.
func scoreResults(sorted []Result) []sample {
	working := sorted[:sort.Search(len(sorted), func(i int) bool { return sorted[i].failed() })]
	speeds := relativeSpeeds(working)
	meanSpeed, deviation := stat.PopMeanStdDev(speeds, nil)
	samples := make([]sample, len(working))
	for i, r := range working {
		// A uniform variable on [0, 1] has mean 1/2 and variance 1/12.
		byRank := ((float64(i)+0.5)/float64(len(working)) - 0.5) * math.Sqrt(12)
		bySpeed := byRank
		if deviation > 0 {
			bySpeed = (meanSpeed - speeds[i]) / deviation
		}
		samples[i] = sample{point: r.Point, score: (byRank + 2*bySpeed) / 3}
	}
	return samples
}

// relativeSpeeds returns the best time over each sorted result's. A time of 0, which a neighbour's
// winner has so that it ranks first, counts as the best.
func relativeSpeeds(sorted []Result) []float64 {
	speeds := slices.Repeat([]float64{1}, len(sorted))
	fastest := sort.Search(len(sorted), func(i int) bool { return sorted[i].Time > 0 })
	for i := fastest; i < len(sorted); i++ {
		speeds[i] = sorted[fastest].Time / sorted[i].Time
	}
	return speeds
}

// thin keeps n of the sorted results. Half of those are the fastest, and half an even spread of the rest.
func thin(sorted []Result, n int) []Result {
	if len(sorted) <= n {
		return sorted
	}
	kept := slices.Clone(sorted[:n/2])
	rest := sorted[n/2:]
	spread := n - n/2
	for i := range spread {
		kept = append(kept, rest[i*len(rest)/spread])
	}
	return kept
}
