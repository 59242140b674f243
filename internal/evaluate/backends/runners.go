package backends

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// runners is one card's runners, by their backend's place in kinds.
type runners map[int]evaluate.Runner

func (r runners) of(in *manifest.Instance) evaluate.Runner { return r[kindOf(in.Kernel)] }

func (r runners) Verify(ctx context.Context, in *manifest.Instance, configs []rules.Values, o evaluate.VerifyOptions) ([]plan.Reading, error) {
	return r.of(in).Verify(ctx, in, configs, o)
}

func (r runners) Screen(ctx context.Context, in *manifest.Instance, configs []rules.Values, bestUS float64) ([]plan.Reading, error) {
	return r.of(in).Screen(ctx, in, configs, bestUS)
}

func (r runners) Time(ctx context.Context, in *manifest.Instance, configs []rules.Values, o evaluate.TimeOptions) (evaluate.Timing, error) {
	return r.of(in).Time(ctx, in, configs, o)
}

func (r runners) Baselines(ctx context.Context, in *manifest.Instance) ([]evaluate.Baseline, error) {
	return evaluate.BaselinesOf(ctx, r.of(in), in)
}

func (r runners) Release(in *manifest.Instance) { r.of(in).Release(in) }

func (r runners) Close() {
	for _, runner := range r {
		runner.Close()
	}
}
