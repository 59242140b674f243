package tuner

import (
	"math"

	"github.com/tuna-autotuner/tuna/internal/spec/stats"
)

const (
	tieWithin  = 0.005 // a smaller gain is not worth a change of config, which changes rounding
	noisyAbove = 0.05
)

// behind compares samples round by round, which cancels drift. It returns the share by which a is
// slower than b, and about two standard errors of that. Medians keep bursts out of both.
func behind(a, b []float64) (gap, doubt float64) {
	ratios := make([]float64, min(len(a), len(b)))
	for i := range ratios {
		ratios[i] = a[i]/b[i] - 1
	}
	gap = stats.Median(ratios)
	for i := range ratios {
		ratios[i] = math.Abs(ratios[i] - gap)
	}
	const (
		deviationsPerMAD = 1.48 // for normal noise: the standard deviation over the median absolute one
		medianPerMean    = 1.25 // a median's standard error over a mean's
	)
	return gap, 2 * medianPerMean * deviationsPerMAD * stats.Median(ratios) / math.Sqrt(float64(len(ratios)))
}

// ties reports whether a cannot be told from the faster b. Times with no noise at all, as in a
// replay, tie only when equal.
func ties(a, b []float64) bool {
	gap, doubt := behind(a, b)
	return gap <= 0 || stats.Noise(a) > 0 && gap <= max(doubt, tieWithin)
}
