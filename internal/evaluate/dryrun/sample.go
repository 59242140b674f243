package dryrun

import (
	"cmp"
	"context"
	"errors"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

const defaultTrials = 4

// Config is one config that was compiled, or that failed to.
type Config struct {
	Config rules.Values `json:"config"`
	plan.Resources
	Failure plan.Failure `json:"failure,omitempty"`
	Detail  string       `json:"detail,omitempty"`
}

// Result is a task's dry run. Its Failures and Err are as a tune's.
type Result struct {
	tuner.Result
	Configs  []Config
	Compiled int
	Most     plan.Resources // of the configs that compiled
}

// Sample tries a few of a task's configs. With no times, there is nothing for a search to follow.
func Sample(ctx context.Context, e tuner.Evaluator, task *tuner.Task, o tuner.Options) Result {
	r := Result{Result: tuner.Result{Task: task}, Configs: []Config{}}
	configs, err := draw(task, o)
	if err != nil {
		r.Err = err
		return r
	}
	readings, err := e.Try(ctx, task, configs, 0)
	if !errors.Is(err, context.DeadlineExceeded) {
		r.Err = err
	}
	for i, reading := range readings {
		r.add(configs[i], reading)
	}
	if r.Compiled == 0 && (r.Err == nil || r.Failed > 0) {
		r.Err = errors.New("no config compiled")
	}
	return r
}

func (r *Result) add(config rules.Values, reading plan.Reading) {
	r.Configs = append(r.Configs, Config{Config: config, Resources: reading.Uses, Failure: reading.Failure, Detail: reading.Detail})
	if reading.Failure == "" {
		r.Compiled++
		r.Most = r.Most.Max(reading.Uses)
		return
	}
	r.Failed++
	r.Failures = append(r.Failures, paramstore.Trial{Config: config, Failure: reading.Failure, Detail: reading.Detail})
}

// draw returns the default config and then random ones, or with the exhaustive strategy the first.
func draw(task *tuner.Task, o tuner.Options) ([]rules.Values, error) {
	space, err := task.Space()
	if err != nil {
		return nil, err
	}
	strategy := "random"
	if o.Strategy == "exhaustive" {
		strategy = o.Strategy
	}
	s, err := search.New(strategy, space, o.Seed)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	start, _ := space.Locate(task.Default)
	s.Start(start)
	var configs []rules.Values
	for _, point := range s.Ask(cmp.Or(o.Trials, defaultTrials)) {
		configs = append(configs, space.Config(point))
	}
	if len(configs) == 0 {
		return nil, tuner.ErrEmptySpace
	}
	return configs, nil
}
