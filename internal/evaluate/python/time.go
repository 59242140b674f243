package python

import (
	"context"
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Time verifies configs, samples them in turns, and verifies them again.
func (r *runner) Time(
	ctx context.Context, in *manifest.Instance, configs []rules.Values, o evaluate.TimeOptions,
) (evaluate.Timing, error) {
	p, err := r.prepare(ctx, in)
	if err != nil {
		return evaluate.Timing{}, err
	}
	c := comparison{runner: r, problem: p, configs: configs}
	c.timing = evaluate.Timing{
		Readings: make([]plan.Reading, len(configs)),
		Hot:      make([][]float64, len(configs)),
		CPU:      make([]float64, len(configs)),
		Flops:    p.flops,
		Bytes:    p.bytes,
	}
	// A failure to compile cannot be pinned on one of several configs, so new ones first run alone.
	if err := c.runAlone(ctx, p.isNew, runRequest{Launches: 1}); err != nil {
		return evaluate.Timing{}, err
	}
	run := runRequest{Launches: evaluate.ScreenLaunches, Rounds: max(o.Rounds, 1), WindowUS: evaluate.FinalWindowUS, Hot: o.Hot, Recheck: true}
	err = c.runTogether(ctx, run)
	if isRejection(err) {
		// One of them brought the process down. Each runs alone to show which, and the rest are timed again.
		err = c.runAlone(ctx, everyConfig, run)
		if err == nil {
			err = c.runTogether(ctx, run)
		}
	}
	if isRejection(err) {
		return evaluate.Timing{}, fmt.Errorf("the configs pass alone, but not together: %s", err.Error())
	}
	return c.timing, err
}

func everyConfig(rules.Values) bool { return true }

// comparison is one call of Time.
type comparison struct {
	runner  *runner
	problem *problem
	configs []rules.Values
	timing  evaluate.Timing
}

// remaining returns the places of the chosen configs that have not failed, and those configs.
func (c *comparison) remaining(chosen func(rules.Values) bool) (places []int, configs []rules.Values) {
	for i, config := range c.configs {
		if c.timing.Readings[i].Failure == "" && chosen(config) {
			places = append(places, i)
			configs = append(configs, config)
		}
	}
	return places, configs
}

// runAlone keeps only the readings of the configs that fail.
func (c *comparison) runAlone(ctx context.Context, chosen func(rules.Values) bool, run runRequest) error {
	places, configs := c.remaining(chosen)
	readings, err := c.runner.each(ctx, c.problem.in, configs, run)
	for at, reading := range readings {
		if reading.Failure != "" {
			c.timing.Readings[places[at]] = reading
		}
	}
	return err
}

func (c *comparison) runTogether(ctx context.Context, run runRequest) error {
	places, configs := c.remaining(everyConfig)
	if len(places) == 0 {
		return nil
	}
	for _, config := range configs {
		run.Configs = append(run.Configs, values(config))
	}
	answer, err := c.runner.hosts[c.problem.in.Kernel].run(ctx, c.problem, run)
	if err != nil {
		return err
	}
	c.timing.ClockShare = c.runner.card.Device.ClockShare()
	for at, i := range places {
		c.timing.Readings[i] = c.problem.reading(answer.Readings[at])
		c.timing.Hot[i] = answer.Readings[at].Hot
		c.timing.CPU[i] = answer.Readings[at].CPU
	}
	return nil
}
