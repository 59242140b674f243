package bench

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

func TestVerifyProblem(t *testing.T) {
	split := rules.Values{"split": int64(2)}
	runnable := &selection.Problem{Instance: &manifest.Instance{}, Candidates: []selection.Candidate{{}, {Config: split}}}
	unsupported := &selection.Problem{Err: errors.New("bf16 needs sm_80")}
	verdict := func(p *selection.Problem, as string, readings ...plan.Reading) Verdict {
		check := func(context.Context, *selection.Problem) ([]plan.Reading, error) { return readings, nil }
		return (&Session{As: as}).verifyProblem(t.Context(), p, check)
	}
	good := verdict(runnable, "", plan.Reading{RelError: 2e-4}, plan.Reading{RelError: 1e-4})
	bad := verdict(runnable, "", plan.Reading{}, plan.Reading{Failure: plan.FailWrong, Detail: "one tile", RelError: 0.5})
	skipped := verdict(unsupported, "Tesla T4")
	refused := verdict(unsupported, "")

	want := []Verdict{
		{Checked: 2, RelError: 2e-4},
		{Checked: 2, Failed: 1, RelError: 0.5, Failures: []Failure{{Config: split, Failure: plan.FailWrong, Detail: "one tile"}}},
		{Skipped: "bf16 needs sm_80"},
		{Error: "bf16 needs sm_80"},
	}
	if diff := cmp.Diff(want, []Verdict{good, bad, skipped, refused}); diff != "" {
		t.Error(diff)
	}
	if err := AllPassed([]Verdict{good, skipped}); err != nil {
		t.Error(err)
	}
	for _, verdicts := range [][]Verdict{{good, bad}, {skipped}, {good, refused}} {
		if AllPassed(verdicts) == nil {
			t.Errorf("%+v passed", verdicts)
		}
	}
}
