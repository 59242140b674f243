package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/lineup"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/table"
)

type verifyRow struct {
	subject
	Config   rules.Values    `json:"config,omitempty"` // if only one was asked for
	Checked  int             `json:"checked"`
	Failed   int             `json:"failed"`
	RelError float64         `json:"rel_error"`
	Failures []verifyFailure `json:"failures,omitempty"`
	Skipped  string          `json:"skipped,omitempty"` // why the --as card cannot run the problem
	Error    string          `json:"error,omitempty"`
}

type verifyFailure struct {
	Config  rules.Values `json:"config"`
	Failure plan.Failure `json:"failure"`
	Detail  string       `json:"detail"`
}

func verifyProblem(ctx context.Context, p *lineup.Problem, check checker, standingIn bool) (row verifyRow) {
	if p.Instance == nil && standingIn {
		return verifyRow{Skipped: p.Err.Error()}
	} else if p.Err != nil {
		return verifyRow{Error: p.Err.Error()}
	}
	if len(p.Entrants) == 1 {
		row.Config = p.Entrants[0].Config
	}
	readings, err := check(ctx, p)
	if err != nil {
		row.Error = err.Error()
	}
	for i, reading := range readings {
		row.RelError = max(row.RelError, reading.RelError)
		if reading.Failure != "" {
			row.Failures = append(row.Failures, verifyFailure{p.Entrants[i].Config, reading.Failure, reading.Detail})
		}
	}
	row.Checked, row.Failed = len(readings), len(row.Failures)
	return row
}

func (r verifyRow) outcome() string {
	switch {
	case r.Skipped != "":
		return "skipped: " + r.Skipped
	case r.Failed > 0:
		return cmp.Or(r.Error, fmt.Sprintf("%d of %d failed", r.Failed, r.Checked))
	}
	return cmp.Or(r.Error, "ok")
}

func (a *app) printVerified(gpu string, f verifyFlags, rows []verifyRow) error {
	if f.json {
		out := struct {
			results[verifyRow]
			As string `json:"as,omitempty"`
		}{results: results[verifyRow]{GPU: gpu, Results: rows}}
		if other, ok := gpus.Find(f.as); ok {
			out.As = other.Name
		}
		return a.printJSON(out)
	}
	t := table.Table{{"shape", "problem", "checked", "failed", "worst error", "result"}}
	for _, r := range rows {
		worst := table.Figure("%.1e", r.RelError)
		if r.Checked > 0 && r.RelError == 0 {
			worst = "0"
		}
		t.Add(r.Name, r.Problem.String(), fmt.Sprint(r.Checked), fmt.Sprint(r.Failed), worst, r.outcome())
	}
	return t.Text(a.stdout)
}
