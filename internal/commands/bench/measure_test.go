package bench

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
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

// fakeCard's one config takes us(round), at clock(round). A round takes the test's clock as long as
// it would a real card.
type fakeCard struct {
	us, clock func(round int) float64
	rounds    int
}

func steady(v float64) func(int) float64 { return func(int) float64 { return v } }

func warmingUp(cold, warm float64) func(int) float64 {
	return func(round int) float64 {
		if round < 45 {
			return cold
		}
		return warm
	}
}

func roundTime(us float64) time.Duration { return time.Duration(max(us, sampleUS)) * time.Microsecond }

func (c *fakeCard) sample(rounds int) (evaluate.Timing, error) {
	batch := evaluate.Timing{
		Readings: make([]plan.Reading, 1), Hot: [][]float64{{4}}, CPU: []float64{9},
		ClockShare: c.clock(c.rounds), Bytes: 1e7, Flops: 1e8,
	}
	for range rounds {
		us := c.us(c.rounds)
		batch.Readings[0].Samples = append(batch.Readings[0].Samples, us)
		batch.Cublas = append(batch.Cublas, 3*us)
		time.Sleep(roundTime(us))
		c.rounds++
	}
	return batch, nil
}

func TestMeasure(t *testing.T) {
	noisy := func(round int) float64 { return 5 + 0.6*float64(round%3-1) }
	for name, c := range map[string]struct {
		card     fakeCard
		us       float64
		timesOut bool
		warning  string
	}{
		"steady":          {card: fakeCard{us: steady(5), clock: steady(1)}, us: 5},
		"clock unknown":   {card: fakeCard{us: steady(5), clock: steady(0)}, us: 5},
		"noisy":           {card: fakeCard{us: noisy, clock: steady(1)}, us: 5, timesOut: true, warning: "9.80% noise"},
		"power-capped":    {card: fakeCard{us: steady(5), clock: steady(0.7)}, us: 5, timesOut: true, warning: "timed at 70% of"},
		"slow to warm up": {card: fakeCard{us: warmingUp(9, 5), clock: warmingUp(0.5, 1)}, us: 5, warning: "discarded 45 samples"},
		"too slow to end": {card: fakeCard{us: steady(2e6), clock: steady(1)}, us: 2e6, timesOut: true, warning: "with 8 samples"},
		"too fast":        {card: fakeCard{us: steady(2), clock: steady(1)}, us: 2, warning: "more than the card's bandwidth"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			results, err := Measure(Nvbench, 4000, c.card.sample)
			if err != nil {
				t.Fatal(err)
			}
			took := time.Since(start)
			r := results[0]
			if r.TimeUS != c.us || r.CublasUS != 3*c.us {
				t.Errorf("%s: %+v", name, r)
			}
			warnings := strings.Join(r.Warnings, "\n")
			if !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
				t.Errorf("%s: it warns of %q", name, warnings)
			}
			if c.timesOut != (took >= Nvbench.Timeout) || took > Nvbench.Timeout+roundTime(c.us) {
				t.Errorf("%s: it took %v", name, took)
			}
			figures := []float64{r.GBs, r.BandwidthUse, r.TFLOPs, r.BatchUS, r.CPUUS, r.ReadFloorUS}
			if c.us == 5 && !slices.Equal(figures, []float64{2000, 0.5, 20, 4, 9, 0}) {
				t.Errorf("%s: %+v", name, r)
			}
		})
	}
}

func TestMeasure_AConfigThatFailsOnceHasNoTime(t *testing.T) {
	card := fakeCard{us: steady(5), clock: steady(1)}
	calls := 0
	synctest.Test(t, func(t *testing.T) {
		results, err := Measure(Nvbench, 0, func(rounds int) (evaluate.Timing, error) {
			batch, _ := card.sample(rounds)
			second := batch.Readings[0]
			calls++
			if calls == 2 {
				second = plan.Reading{Failure: plan.FailWrong, Detail: "one tile"}
			}
			batch.Readings = append(batch.Readings, second)
			return batch, nil
		})
		if err != nil || results[0].TimeUS != 5 || results[1].TimeUS != 0 || results[1].Detail != "one tile" {
			t.Errorf("%+v, and error %v", results, err)
		}
	})
}

func TestMeasure_Error(t *testing.T) {
	lost := errors.New("the card is lost")
	_, err := Measure(Nvbench, 0, func(int) (evaluate.Timing, error) { return evaluate.Timing{}, lost })
	if !errors.Is(err, lost) {
		t.Error(err)
	}
}
