package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/lineup"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

func TestVerifyRows(t *testing.T) {
	p := &lineup.Problem{Instance: &kernels.Instance{}, Entrants: []lineup.Entrant{{}, {Config: rules.Values{"split": int64(2)}}}}
	unsupported := &lineup.Problem{Err: errors.New("bf16 needs sm_80")}
	row := func(p *lineup.Problem, standingIn bool, readings ...plan.Reading) verifyRow {
		return verifyProblem(t.Context(), p, func(context.Context, *lineup.Problem) ([]plan.Reading, error) { return readings, nil }, standingIn)
	}
	good, skipped := row(p, true, plan.Reading{RelError: 2e-4}, plan.Reading{RelError: 1e-4}), row(unsupported, true)
	bad := row(p, true, plan.Reading{}, plan.Reading{Failure: plan.FailWrong, Detail: "one tile", RelError: 0.5})

	if err := verifyVerdict([]verifyRow{good, skipped}); err != nil {
		t.Error(err)
	}
	for _, rows := range [][]verifyRow{{good, bad}, {skipped}, {good, row(unsupported, false)}} {
		if verifyVerdict(rows) == nil {
			t.Errorf("%+v passed", rows)
		}
	}
	var out strings.Builder
	err := (&app{stdout: &out}).printVerified("card", verifyFlags{common: common{json: true}, as: "t4"}, []verifyRow{good, bad, skipped})
	got := gjson.Get(out.String(), "[as,results.#.checked,results.#.failed,results.#.rel_error,results.1.failures.0.config.split,results.2.skipped]").Raw
	if want := `["Tesla T4",[2,2,0],[0,1,0],[0.0002,0.5,0],2,"bf16 needs sm_80"]`; err != nil || got != want {
		t.Errorf("%s, not %s (error %v)", got, want, err)
	}
}
