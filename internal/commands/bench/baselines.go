package bench

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/evaluate"
)

// addBaselines makes candidates of the configs that a problem's kernel names for comparison.
func addBaselines(ctx context.Context, runner evaluate.Runner, p *selection.Problem) error {
	baselines, err := evaluate.BaselinesOf(ctx, runner, p.Instance)
	for _, b := range baselines {
		p.Candidates = append(p.Candidates, selection.Candidate{Source: b.Name, Config: b.Config, Baseline: true})
	}
	return err
}
