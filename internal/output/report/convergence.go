package report

import (
	"math"

	"github.com/tuna-autotuner/tuna/paramstore"
)

// improvement is a trial that was faster than all before it: its number, counted from 1, and its time in µs.
type improvement [2]float64

func hasTime(t paramstore.Trial) bool { return t.Failure == "" && t.TimeUS > 0 }

func improvementsOf(trials []paramstore.Trial) []improvement {
	var improvements []improvement
	bestUS := math.Inf(1)
	for i, t := range trials {
		if hasTime(t) && t.TimeUS < bestUS {
			bestUS = t.TimeUS
			improvements = append(improvements, improvement{float64(i + 1), rounded(t.TimeUS)})
		}
	}
	return improvements
}

// rounded keeps the page small.
func rounded(v float64) float64 { return math.Round(1e4*v) / 1e4 }
