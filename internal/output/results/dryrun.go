package results

import (
	"fmt"
	"io"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/evaluate/dryrun"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/tuner"
)

// DryRunRow is one problem in a dry run's --json output. Its figures are the largest of its
// configs', and a config's are the largest of its launches'.
type DryRunRow struct {
	Subject
	GPU      string `json:"gpu"`
	Compiled int    `json:"compiled"`
	Failed   int    `json:"failed"`
	plan.Resources
	Configs []dryrun.Config `json:"configs"`
	Error   string          `json:"error,omitempty"`
}

// DryRun is the output of tune --dry-run.
type DryRun struct {
	List[DryRunRow]
	Outcomes []tuner.Result `json:"-"` // for each row, as Explain takes them
}

// NewDryRun gives each result of a dry run a row.
func NewDryRun(run *tuning.Run, compiled []dryrun.Result) DryRun {
	out := DryRun{List: List[DryRunRow]{GPU: namesOf(run.Kinds), Results: []DryRunRow{}}}
	for _, r := range compiled {
		out.Outcomes = append(out.Outcomes, r.Result)
		out.Results = append(out.Results, DryRunRow{
			Subject: subjectOfTask(r.Task), GPU: r.Task.About.GPU.Name,
			Compiled: r.Compiled, Failed: r.Failed, Resources: r.Most, Configs: r.Configs, Error: errorText(r.Err),
		})
	}
	return out
}

// Text writes the table.
func (d DryRun) Text(w io.Writer) error {
	t := table.Table{{"name", "problem", "target", "compiled", "failed", "max registers", "max shared", "max spill"}}
	for i, r := range d.Results {
		about := d.Outcomes[i].Task.About
		t.Add(r.Name, tuning.ProblemText(about), fmt.Sprint("sm_", about.GPU.Arch), fmt.Sprint(r.Compiled), fmt.Sprint(r.Failed),
			fmt.Sprint(r.Registers), fmt.Sprint(r.SharedBytes, " B"), fmt.Sprint(r.SpillBytes, " B"))
	}
	return t.Text(w)
}
