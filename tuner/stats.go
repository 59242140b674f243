package tuner

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

const (
	tieWithin  = 0.005 // a smaller gain is not worth a change of config, which changes rounding
	noisyAbove = 0.05
)

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	if len(sorted) == 0 {
		return 0
	}
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// noise is the samples' standard deviation, relative to their mean.
func noise(samples []float64) float64 {
	if len(samples) < 2 || slices.Min(samples) == slices.Max(samples) {
		return 0
	}
	mean, deviation := stat.MeanStdDev(samples, nil)
	return deviation / mean
}

// behind compares samples round by round, which cancels drift. It returns the share by which a is
// slower than b, and about two standard errors of that. Medians keep bursts out of both.
func behind(a, b []float64) (gap, doubt float64) {
	ratios := make([]float64, min(len(a), len(b)))
	for i := range ratios {
		ratios[i] = a[i]/b[i] - 1
	}
	gap = median(ratios)
	for i := range ratios {
		ratios[i] = math.Abs(ratios[i] - gap)
	}
	const deviationsPerMAD, medianPerMean = 1.48, 1.25
	return gap, 2 * medianPerMean * deviationsPerMAD * median(ratios) / math.Sqrt(float64(len(ratios)))
}

// ties reports whether a cannot be told from the faster b. Times with no noise at all, as in a
// replay, tie only when equal.
func ties(a, b []float64) bool {
	gap, doubt := behind(a, b)
	return gap <= 0 || noise(a) > 0 && gap <= max(doubt, tieWithin)
}
