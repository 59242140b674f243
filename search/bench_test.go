package search

import (
	"testing"
	"time"
)

func Benchmark200Trials(b *testing.B) {
	for _, strategy := range Strategies() {
		b.Run(strategy, func(b *testing.B) {
			for b.Loop() {
				spend(b, begin(b, strategy, vast(), 1), 200, bowl)
			}
		})
	}
}

// BenchmarkLongSearch reports what trials 2,000 to 4,000 cost beside the first 2,000.
func BenchmarkLongSearch(b *testing.B) {
	for _, strategy := range []string{"auto", "evolve", "grid"} {
		b.Run(strategy, func(b *testing.B) {
			var halves [2]time.Duration
			for b.Loop() {
				s := begin(b, strategy, vast(), 1)
				for i := range halves {
					start := time.Now()
					spend(b, s, 2000, bowl)
					halves[i] += time.Since(start)
				}
			}
			b.ReportMetric(halves[1].Seconds()/halves[0].Seconds(), "second/first")
		})
	}
}
