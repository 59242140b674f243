package bench

import (
	"math"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/stats"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// A sample replays a call for about this long, or runs it once if it is slower.
const sampleUS = 2000

// Rule says when a problem has been sampled enough.
type Rule struct {
	MinSamples int
	MinTime    time.Duration // that each config must have been timed for
	MaxNoise   float64       // relative standard deviation
	Timeout    time.Duration // ends sampling whatever the rest say
	MinClock   float64       // share of the default clock, below which samples are discarded
}

// Nvbench has nvbench's defaults.
var Nvbench = Rule{MinSamples: 10, MinTime: 500 * time.Millisecond, MaxNoise: 0.005, Timeout: 15 * time.Second, MinClock: 0.75}

// Check returns an error, in the words of bench's flags, for a rule that makes no sense.
func (r Rule) Check() error {
	// The negated comparisons also refuse NaN.
	switch {
	case r.MinSamples < 1 || r.Timeout <= 0:
		return input.Errorf("--min-samples and --timeout must be positive")
	case r.MinTime < 0 || !(r.MaxNoise >= 0):
		return input.Errorf("--min-time and --max-noise cannot be negative")
	case !(r.MinClock >= 0 && r.MinClock <= 1):
		return input.Errorf("--min-clock is a percentage, from 0 to 100")
	}
	return nil
}

// Throttled reports whether samples taken at a share of the default clock are to be discarded.
// Zero is a clock that could not be read.
func (r Rule) Throttled(clockShare float64) bool { return clockShare > 0 && clockShare < r.MinClock }

// Met reports whether one config's samples, in microseconds, are enough.
func (r Rule) Met(samples []float64) bool {
	if len(samples) < max(r.MinSamples, 1) {
		return false
	}
	timedUS := 0.0
	for _, us := range samples {
		timedUS += max(us, sampleUS)
	}
	return timedUS >= float64(r.MinTime.Microseconds()) && stats.Noise(samples) <= r.MaxNoise
}

// Next returns how many rounds to take now, given how many took how long: none past the timeout.
// Batches start small, in case a call is slow, and stay short enough for one reading of the clock.
func (r Rule) Next(rounds int, elapsed time.Duration) int {
	const firstBatch, largestBatch = 5, 50
	if rounds == 0 {
		return max(1, min(r.MinSamples, firstBatch))
	}
	affordable := math.Ceil(float64(rounds) * float64(r.Timeout-elapsed) / float64(max(elapsed, 1)))
	return int(max(0, min(affordable, float64(2*rounds), largestBatch)))
}
