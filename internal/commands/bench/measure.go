package bench

import (
	"fmt"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/stats"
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
	ByEvents     bool         `json:"by_events,omitempty"`
	Failure      plan.Failure `json:"failure,omitempty"`
	Detail       string       `json:"detail,omitempty"`
	Warnings     []string     `json:"warnings,omitempty"`
}

// batches is the batches of rounds that were taken of one problem.
type batches []evaluate.Timing

// series joins one kind of sample across the batches.
func (b batches) series(of func(evaluate.Timing) []float64) []float64 {
	var all []float64
	for _, batch := range b {
		all = append(all, of(batch)...)
	}
	return all
}

func (b batches) samples(config int) []float64 {
	return b.series(func(t evaluate.Timing) []float64 { return t.Readings[config].Samples })
}

func (b batches) median(of func(evaluate.Timing) []float64) float64 {
	return stats.Median(b.series(of))
}

// measurement is the sampling of one problem's configs.
type measurement struct {
	rule    Rule
	all     batches
	clean   batches  // those that were not throttled
	results []Result // for each config
}

// Measure calls sample, which samples the same configs each time, until the rule is met for all of
// them or its timeout passes. A config that fails in any batch has no time.
func Measure(rule Rule, peakGBs float64, sample func(rounds int) (evaluate.Timing, error)) ([]Result, error) {
	m := measurement{rule: rule}
	start := time.Now()
	taken := 0
	for rounds := rule.Next(0, 0); rounds > 0; rounds = rule.Next(taken, time.Since(start)) {
		batch, err := sample(rounds)
		if err != nil {
			return nil, err
		}
		taken += rounds
		m.add(batch)
		if m.enough() {
			break
		}
	}
	for config := range m.results {
		if m.results[config].Failure == "" {
			m.summarise(config, peakGBs)
		}
	}
	return m.results, nil
}

func (m *measurement) add(batch evaluate.Timing) {
	if m.results == nil {
		m.results = make([]Result, len(batch.Readings))
	}
	m.all = append(m.all, batch)
	if !m.rule.Throttled(batch.ClockShare) {
		m.clean = append(m.clean, batch)
	}
	for config, reading := range batch.Readings {
		r := &m.results[config]
		if reading.Failure != "" {
			r.Failure = reading.Failure
			r.Detail = reading.Detail
		} else if r.Failure == "" {
			r.RelError = max(r.RelError, reading.RelError)
		}
		if reading.Note != "" && !slices.Contains(r.Warnings, reading.Note) {
			r.warn("%s", reading.Note)
		}
		if reading.ByEvents && !r.ByEvents {
			r.ByEvents = true
			r.warn("timed by events, with any gaps between its launches, since it cannot be captured in a CUDA graph")
		}
	}
}

// enough reports whether every config has met the rule, or failed.
func (m *measurement) enough() bool {
	for config, r := range m.results {
		if r.Failure == "" && !m.rule.Met(m.clean.samples(config)) {
			return false
		}
	}
	return true
}

// summarise fills in one config's figures, and warns of what makes them doubtful.
func (m *measurement) summarise(config int, peakGBs float64) {
	r := &m.results[config]
	clean := len(m.clean.samples(config))
	throttled := len(m.all.samples(config)) - clean

	// A card at its power limit may never reach the clock asked for. Its times are still its own.
	keepThrottled := throttled > 0 && clean < max(m.rule.MinSamples, 1)
	kept := m.clean
	if keepThrottled {
		kept = m.all
	}
	r.setTimes(kept, config)
	r.setRates(m.all[0], peakGBs)

	switch {
	case keepThrottled:
		r.warn("timed at %.0f%% of the default clock: the card stayed below %.0f%% until the timeout, so no sample was discarded",
			100*r.ClockShare, 100*m.rule.MinClock)
	case throttled > 0:
		r.warn("discarded %d samples taken below %.0f%% of the default clock", throttled, 100*m.rule.MinClock)
	}
	if !m.rule.Met(kept.samples(config)) {
		r.warn("stopped at the timeout of %v, with %d samples and %.2f%% noise", m.rule.Timeout, r.Samples, 100*r.Noise)
	}
	if r.BandwidthUse > 1 {
		r.warn("the time implies more than the card's bandwidth: the data stayed in a cache, or the manifest overstates its bytes")
	}
}

func (r *Result) setTimes(kept batches, config int) {
	samples := kept.samples(config)
	r.TimeUS = stats.Median(samples)
	r.Noise = stats.Noise(samples)
	r.Samples = len(samples)
	r.CublasUS = kept.median(func(t evaluate.Timing) []float64 { return t.Cublas })
	r.ReadFloorUS = kept.median(func(t evaluate.Timing) []float64 { return t.Floor })
	r.ClockShare = kept.median(func(t evaluate.Timing) []float64 { return []float64{t.ClockShare} })
	r.CPUUS = kept.median(func(t evaluate.Timing) []float64 { return []float64{t.CPU[config]} })
	r.BatchUS = kept.median(func(t evaluate.Timing) []float64 { return t.Hot[config] })
}

func (r *Result) setRates(batch evaluate.Timing, peakGBs float64) {
	if r.TimeUS > 0 {
		r.GBs = batch.Bytes / r.TimeUS / 1e3
		r.TFLOPs = batch.Flops / r.TimeUS / 1e6
	}
	if peakGBs > 0 {
		r.BandwidthUse = r.GBs / peakGBs
	}
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}
