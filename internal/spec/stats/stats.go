// Package stats sums up samples, so that a time and its noise mean the same in every command.
package stats

import (
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Median returns the middle of the samples, or zero if there are none.
func Median(samples []float64) float64 {
	if len(samples) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// Noise returns the standard deviation of some times, relative to their mean. It is exactly zero
// if they are all the same, as in a replay.
func Noise(samples []float64) float64 {
	if len(samples) < 2 || slices.Min(samples) == slices.Max(samples) {
		return 0
	}
	mean, deviation := stat.MeanStdDev(samples, nil)
	return deviation / mean
}
