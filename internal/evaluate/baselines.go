package evaluate

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/tuner"
)

// Baseline is a config that a kernel names for comparison, such as its engine's default. Its runner
// takes it even if it is not legal.
type Baseline struct {
	Name   string
	Config rules.Values
}

// BaselinesOf returns a problem's baselines, if its runner is of a kind that has any.
func BaselinesOf(ctx context.Context, runner Runner, in *manifest.Instance) ([]Baseline, error) {
	source, hasBaselines := runner.(interface {
		Baselines(context.Context, *manifest.Instance) ([]Baseline, error)
	})
	if !hasBaselines {
		return nil, nil
	}
	return source.Baselines(ctx, in)
}

// Suggest returns the baselines that are legal, with defaults for the parameters that they leave out.
func (e onCard) Suggest(ctx context.Context, t *tuner.Task) ([]rules.Values, error) {
	in := t.Instance
	baselines, err := BaselinesOf(ctx, e.runner, in)
	var legal []rules.Values
	for _, b := range baselines {
		if config, err := in.Kernel.Rules.Legal(in.Problem, in.GPU, b.Config); err == nil {
			legal = append(legal, config)
		}
	}
	return legal, err
}

// Untuned returns every baseline, and nil for a kernel that has no function to name them.
func (e onCard) Untuned(ctx context.Context, t *tuner.Task) ([]rules.Values, error) {
	in := t.Instance
	baselines, err := BaselinesOf(ctx, e.runner, in)
	if baselines == nil {
		return nil, err
	}
	configs := []rules.Values{}
	for _, b := range baselines {
		config, err := in.Kernel.Rules.Legal(in.Problem, in.GPU, b.Config)
		if err != nil {
			config = b.Config
		}
		configs = append(configs, config)
	}
	return configs, nil
}
