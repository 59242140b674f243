package bench

import (
	"fmt"
	"time"

	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/internal/stats"
)

// Result is one config's figures. A time is the median of its samples, and zero if it is absent.
type Result struct {
	TimeUS       float64      `json:"time_us,omitempty"`
	Noise        float64      `json:"noise"`
	Samples      int          `json:"samples"`
	CPUUS        float64      `json:"cpu_us,omitempty"`
	BatchUS      float64      `json:"batch_us,omitempty"`
	GBs          float64      `json:"gb_s,omitempty"`
	BandwidthUse float64      `json:"bandwidth_use,omitempty"`
	TFLOPs       float64      `json:"tflop_s,omitempty"`
	CublasUS     float64      `json:"cublas_us,omitempty"`
	ReadFloorUS  float64      `json:"read_floor_us,omitempty"`
	RelError     float64      `json:"rel_error"`
	ClockShare   float64      `json:"clock_share,omitempty"`
	Failure      plan.Failure `json:"failure,omitempty"`
	Detail       string       `json:"detail,omitempty"`
	Warnings     []string     `json:"warnings,omitempty"`
}

// pile gathers batches of rounds.
type pile []rig.Race

func (p pile) series(of func(rig.Race) []float64) (all []float64) {
	for _, race := range p {
		all = append(all, of(race)...)
	}
	return all
}

func (p pile) samples(config int) []float64 {
	return p.series(func(r rig.Race) []float64 { return r.Readings[config].Samples })
}

// Measure calls race, which samples the same configs each time, until the rule is met for all of
// them or its timeout passes. A config that fails in any batch has no time.
func Measure(rule Rule, peakGBs float64, race func(rounds int) (rig.Race, error)) ([]Result, error) {
	var kept, all pile
	var results []Result
	start, rounds, met := time.Now(), 0, false
	for next := rule.Next(0, 0); next > 0 && !met; next = rule.Next(rounds, time.Since(start)) {
		batch, err := race(next)
		if err != nil {
			return nil, err
		}
		if rounds == 0 {
			results = make([]Result, len(batch.Readings))
		}
		if rounds, all = rounds+next, append(all, batch); !rule.Throttled(batch.ClockShare) {
			kept = append(kept, batch)
		}
		met = true
		for i, reading := range batch.Readings {
			if r := &results[i]; reading.Failure != "" {
				r.Failure, r.Detail = reading.Failure, reading.Detail
			} else if r.Failure == "" {
				r.RelError, met = max(r.RelError, reading.RelError), met && rule.Met(kept.samples(i))
			}
		}
	}
	for i := range results {
		if results[i].Failure == "" {
			results[i].fill(rule, peakGBs, i, kept, all)
		}
	}
	return results, nil
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Result) fill(rule Rule, peakGBs float64, config int, kept, all pile) {
	// A card at its power limit may never reach the clock asked for. Its times are still its own.
	clean, taken := len(kept.samples(config)), len(all.samples(config))
	throttled := clean < taken && clean < max(rule.MinSamples, 1)
	if throttled {
		kept = all
	}
	samples := kept.samples(config)
	r.TimeUS, r.Noise, r.Samples = stats.Median(samples), stats.Noise(samples), len(samples)
	r.CublasUS = stats.Median(kept.series(func(race rig.Race) []float64 { return race.Cublas }))
	r.ReadFloorUS = stats.Median(kept.series(func(race rig.Race) []float64 { return race.Floor }))
	r.ClockShare = stats.Median(kept.series(func(race rig.Race) []float64 { return []float64{race.ClockShare} }))
	r.CPUUS = stats.Median(kept.series(func(race rig.Race) []float64 { return race.CPU[config : config+1] }))
	r.BatchUS = stats.Median(kept.series(func(race rig.Race) []float64 { return race.Hot[config] }))
	if r.TimeUS > 0 {
		r.GBs, r.TFLOPs = all[0].Bytes/r.TimeUS/1e3, all[0].Flops/r.TimeUS/1e6
	}
	if peakGBs > 0 {
		r.BandwidthUse = r.GBs / peakGBs
	}

	switch {
	case throttled:
		r.warn("timed at %.0f%% of the highest clock: the card stayed below %.0f%% until the timeout, so no sample was discarded", 100*r.ClockShare, 100*rule.MinClock)
	case clean < taken:
		r.warn("discarded %d samples taken below %.0f%% of the highest clock", taken-clean, 100*rule.MinClock)
	}
	if !rule.Met(samples) {
		r.warn("stopped at the timeout of %v, with %d samples and %.2f%% noise", rule.Timeout, r.Samples, 100*r.Noise)
	}
	if r.BandwidthUse > 1 {
		r.warn("the time implies more than the card's bandwidth: the data stayed in a cache, or the manifest overstates its bytes")
	}
}
