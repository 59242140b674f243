package results

import (
	"fmt"
	"io"

	"github.com/tuna-autotuner/tuna/internal/commands/bench"
	"github.com/tuna-autotuner/tuna/internal/text/table"
)

// VerifyRow is one problem in verify's --json output.
type VerifyRow struct {
	Subject
	bench.Verdict
}

// Verify is the output of verify.
type Verify struct {
	List[VerifyRow]
	As string `json:"as,omitempty"`
}

// NewVerify pairs a session's problems with their verdicts.
func NewVerify(s *bench.Session, verdicts []bench.Verdict) Verify {
	out := Verify{List: List[VerifyRow]{GPU: s.Device.Name}, As: s.As}
	for i, verdict := range verdicts {
		out.Results = append(out.Results, VerifyRow{Subject: SubjectOfJob(s.Problems[i].Job), Verdict: verdict})
	}
	return out
}

// Text writes the table.
func (v Verify) Text(w io.Writer) error {
	t := table.Table{{"shape", "problem", "checked", "failed", "worst error", "result"}}
	for _, r := range v.Results {
		worst := table.Figure("%.1e", r.RelError)
		if r.Checked > 0 && r.RelError == 0 {
			worst = "0" // exact, not absent
		}
		t.Add(r.Name, r.Problem.String(), fmt.Sprint(r.Checked), fmt.Sprint(r.Failed), worst, r.Outcome())
	}
	return t.Text(w)
}
