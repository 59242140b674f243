// Package bench times configs as nvbench does, beside cuBLAS and the read floor. All that is
// compared is sampled in the same rounds, so that a drifting clock slows each alike.
package bench

import (
	"math"
	"time"

	"github.com/tuna-autotuner/tuna/internal/stats"
)

// A sample replays a call for about this long, or runs it once if it is slower.
const sampleUS = 2000

// Rule says when a problem has been sampled enough.
type Rule struct {
	MinSamples int
	MinTime    time.Duration // that each config must have been timed for
	MaxNoise   float64       // relative standard deviation
	Timeout    time.Duration // ends sampling whatever the rest say
	MinClock   float64       // share of the highest clock, below which samples are discarded
}

// Nvbench has nvbench's defaults.
var Nvbench = Rule{MinSamples: 10, MinTime: 500 * time.Millisecond, MaxNoise: 0.005, Timeout: 15 * time.Second, MinClock: 0.75}

// Throttled reports whether samples taken at a share of the highest clock are to be discarded.
// Zero is a clock that could not be read.
func (r Rule) Throttled(clockShare float64) bool { return clockShare > 0 && clockShare < r.MinClock }

// Met reports whether one config's samples, in microseconds, are enough.
func (r Rule) Met(samples []float64) bool {
	timed := 0.0
	for _, us := range samples {
		timed += max(us, sampleUS)
	}
	return len(samples) >= max(r.MinSamples, 1) && timed >= float64(r.MinTime.Microseconds()) && stats.Noise(samples) <= r.MaxNoise
}

// Next returns how many rounds to take now, given how many took how long: none past the timeout.
// Batches start small, in case a call is slow, and stay short enough for one reading of the clock.
func (r Rule) Next(rounds int, elapsed time.Duration) int {
	const first, most = 5, 50
	if rounds == 0 {
		return max(1, min(r.MinSamples, first))
	}
	affordable := float64(rounds) * float64(r.Timeout-elapsed) / float64(max(elapsed, 1))
	return int(max(0, min(math.Ceil(affordable), float64(2*rounds), most)))
}
