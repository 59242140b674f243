package bench

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rig"
)

func repeated(n int, values ...float64) []float64 { return slices.Repeat(values, n/len(values)) }

func TestRule_Met(t *testing.T) {
	for name, c := range map[string]struct {
		samples []float64
		want    bool
	}{
		"none":                {nil, false},
		"too few":             {repeated(9, 300e3), false},
		"ten slow calls":      {repeated(10, 300e3), true},
		"too short a time":    {repeated(249, 20), false},
		"half a second":       {repeated(250, 20), true},
		"just within noise":   {repeated(250, 99.6, 100.4), true},
		"just beyond the bar": {repeated(250, 99.4, 100.6), false},
	} {
		if got := Nvbench.Met(c.samples); got != c.want {
			t.Errorf("%s: Met is %v", name, got)
		}
	}
}

// madeUp is a card whose one config takes us(round), at clock(round). A round takes the test's clock
// as long as it would a real card.
type madeUp struct {
	us, clock func(round int) float64
	rounds    int
}

func steady(v float64) func(int) float64 { return func(int) float64 { return v } }

func (c *madeUp) race(rounds int) (rig.Race, error) {
	race := rig.Race{Readings: make([]plan.Reading, 1), Hot: [][]float64{{4}}, CPU: []float64{9}, ClockShare: c.clock(c.rounds), Bytes: 1e7, Flops: 1e8}
	for range rounds {
		us := c.us(c.rounds)
		race.Readings[0].Samples, race.Cublas = append(race.Readings[0].Samples, us), append(race.Cublas, 3*us)
		time.Sleep(time.Duration(max(us, sampleUS)) * time.Microsecond)
		c.rounds++
	}
	return race, nil
}

func TestMeasure(t *testing.T) {
	slowStart := func(slow, fast float64) func(int) float64 {
		return func(round int) float64 { return map[bool]float64{true: slow, false: fast}[round < 45] }
	}
	for name, c := range map[string]struct {
		card     madeUp
		us       float64
		timeout  bool
		warnings string
	}{
		"steady":          {card: madeUp{us: steady(5), clock: steady(1)}, us: 5},
		"clock unknown":   {card: madeUp{us: steady(5), clock: steady(0)}, us: 5},
		"noisy":           {madeUp{us: func(i int) float64 { return 5 + 0.6*float64(i%3-1) }, clock: steady(1)}, 5, true, "9.80% noise"},
		"power-capped":    {madeUp{us: steady(5), clock: steady(0.7)}, 5, true, "timed at 70% of the highest clock"},
		"slow to warm up": {madeUp{us: slowStart(9, 5), clock: slowStart(0.5, 1)}, 5, false, "discarded 45 samples"},
		"too slow to end": {madeUp{us: steady(2e6), clock: steady(1)}, 2e6, true, "with 8 samples"},
		"too fast":        {madeUp{us: steady(2), clock: steady(1)}, 2, false, "more than the card's bandwidth"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			results, err := Measure(Nvbench, 4000, c.card.race)
			if err != nil {
				t.Fatal(err)
			}
			r, took := results[0], time.Since(start)
			warnings := strings.Join(r.Warnings, "\n")
			if r.TimeUS != c.us || r.CublasUS != 3*c.us || !strings.Contains(warnings, c.warnings) || c.warnings == "" && warnings != "" {
				t.Errorf("%s: %+v", name, r)
			}
			if round := time.Duration(max(c.us, sampleUS)) * time.Microsecond; c.timeout != (took >= Nvbench.Timeout) || took > Nvbench.Timeout+round {
				t.Errorf("%s: it took %v", name, took)
			}
			if c.us == 5 && (r.GBs != 2000 || r.BandwidthUse != 0.5 || r.TFLOPs != 20 || r.BatchUS != 4 || r.CPUUS != 9 || r.ReadFloorUS != 0) {
				t.Errorf("%s: %+v", name, r)
			}
		})
	}
}

func TestMeasure_AConfigThatFailsOnceHasNoTime(t *testing.T) {
	card, batches := madeUp{us: steady(5), clock: steady(1)}, 0
	synctest.Test(t, func(t *testing.T) {
		results, err := Measure(Nvbench, 0, func(rounds int) (rig.Race, error) {
			race, _ := card.race(rounds)
			race.Readings = append(race.Readings, race.Readings[0])
			if batches++; batches == 2 {
				race.Readings[1] = plan.Reading{Failure: plan.FailWrong, Detail: "a race"}
			}
			return race, nil
		})
		if err != nil || results[0].TimeUS != 5 || results[1].TimeUS != 0 || results[1].Detail != "a race" {
			t.Errorf("%+v, and error %v", results, err)
		}
	})
}

func TestMeasure_Error(t *testing.T) {
	if _, err := Measure(Nvbench, 0, func(int) (rig.Race, error) { return rig.Race{}, rig.ErrMemory }); !errors.Is(err, rig.ErrMemory) {
		t.Error(err)
	}
}
