package results

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/tuner"
)

// TuneRow is one problem in tune's --json output.
type TuneRow struct {
	Subject
	GPU         string       `json:"gpu"`
	Config      rules.Values `json:"config,omitempty"`
	TimeUS      float64      `json:"time_us,omitempty"`
	Trials      int          `json:"trials"`
	NewTrials   int          `json:"new_trials"`
	Failed      int          `json:"failed"`
	Noise       float64      `json:"noise,omitempty"`
	RelError    float64      `json:"rel_error,omitempty"`
	DefaultUS   float64      `json:"default_us,omitempty"`
	CublasUS    float64      `json:"cublas_us,omitempty"`
	Busy        bool         `json:"busy,omitempty"`
	ByEvents    bool         `json:"by_events,omitempty"`
	Provisional bool         `json:"provisional,omitempty"` // the winner has had no finals
	Widened     bool         `json:"widened,omitempty"`     // the winner is not in the list of a recorded kernel's author
	Replayed    bool         `json:"replayed,omitempty"`
	Notes       []string     `json:"notes,omitempty"`
	Error       string       `json:"error,omitempty"`
}

// Tune is the output of tune.
type Tune struct {
	List[TuneRow]
	run      *tuning.Run
	outcomes []tuner.Result
}

// NewTune gives each outcome of a run a row.
func NewTune(run *tuning.Run, outcomes []tuner.Result) Tune {
	rows := []TuneRow{}
	for _, outcome := range outcomes {
		rows = append(rows, newTuneRow(outcome))
	}
	return Tune{List: List[TuneRow]{GPU: namesOf(run.Kinds), Results: rows}, run: run, outcomes: outcomes}
}

func newTuneRow(r tuner.Result) TuneRow {
	row := TuneRow{
		Subject: subjectOfTask(r.Task), GPU: r.Task.About.GPU.Name, Replayed: r.Task.About.Key.Replayed,
		Trials: r.Trials, NewTrials: r.New, Failed: r.Failed, Notes: r.Notes, Error: errorText(r.Err),
	}
	if w := r.Winner; w != nil {
		row.Config = w.Config
		row.TimeUS = w.TimeUS
		row.Noise = w.Noise
		row.RelError = w.RelError
		row.DefaultUS = w.DefaultUS
		row.CublasUS = w.CublasUS
		row.Busy = w.Busy
		row.ByEvents = w.ByEvents
		row.Provisional = w.Provisional()
		row.Widened = isWidened(r)
	}
	return row
}

// Text writes a titled table for each kind of card.
func (t Tune) Text(w io.Writer) error {
	for _, kind := range t.run.Kinds {
		outcomes := slices.DeleteFunc(slices.Clone(t.outcomes), func(r tuner.Result) bool { return r.Task.About.GPU != kind })
		if len(outcomes) == 0 {
			continue
		}
		title := kind.Name
		if t.run.Replay != "" {
			title += " (replayed)"
		}
		tabulate := tuneTable
		if t.run.IsProgram() {
			tabulate = programTable
		}
		if err := errors.Join(table.Table{{title}}.Text(w), tabulate(outcomes).Text(w)); err != nil {
			return err
		}
	}
	return nil
}

func tuneTable(outcomes []tuner.Result) table.Table {
	t := table.Table{{"name", "problem", "count", "µs", "TB/s", "TFLOP/s", "vs default", "vs cuBLAS", "trials", "config"}}
	for _, r := range outcomes {
		row := newTuneRow(r)
		config := "no winner"
		if r.Winner != nil {
			config = row.Config.String()
		}
		if row.Provisional {
			config += " (provisional: no finals yet)"
		}
		t.Add(row.Name, tuning.ProblemText(r.Task.About), fmt.Sprint(row.Count), table.Figure("%.1f", row.TimeUS),
			table.Figure("%.2f", r.Bytes/row.TimeUS/1e6), table.Figure("%.1f", r.Flops/row.TimeUS/1e6),
			speedup(row.DefaultUS, row.TimeUS), speedup(row.CublasUS, row.TimeUS), fmt.Sprint(row.Trials), config)
	}
	totals := batchTotals(outcomes)
	if len(totals) == len(outcomes) && outcomes[0].Task.About.Count <= 1 {
		return t // each total would only repeat a row
	}
	for _, total := range totals {
		t.Add("total", total.batch, "", table.Figure("%.1f", total.us), "", "",
			speedup(total.defaultUS, total.us), speedup(total.cublasUS, total.us), "", "")
	}
	return t
}

// batchTotal is the sum of count × time over the problems that one step of a model runs. A missing time makes
// it NaN, which prints as a dash.
type batchTotal struct {
	batch                   string
	us, defaultUS, cublasUS float64
}

func batchTotals(outcomes []tuner.Result) []batchTotal {
	var parts []rules.Part
	for _, r := range outcomes {
		p := r.Task.About
		// A recording of an unknown kernel has no rules.
		parts = append(parts, rules.Part{Name: p.Name, Kernel: p.Key.Kernel, Rules: cmp.Or(p.Rules, &rules.Rules{}), Problem: p.Values})
	}
	groups := rules.Totals(parts)
	var totals []batchTotal
	for _, group := range groups {
		total := batchTotal{batch: label(group, groups, parts[group.Members[0]].Rules.Keys())}
		for _, i := range group.Members {
			total.add(newTuneRow(outcomes[i]))
		}
		totals = append(totals, total)
	}
	return totals
}

// label returns a total's batch size, and whatever else tells it from the others.
func label(total rules.Total, all []rules.Total, keys []string) string {
	shown := rules.Values{}
	for name, value := range total.Common {
		differs := func(other rules.Total) bool { return rules.Spell(other.Common[name]) != rules.Spell(value) }
		if name == keys[0] || slices.ContainsFunc(all, differs) {
			shown[name] = value
		}
	}
	return strings.Join(rules.Pairs(shown, keys), " ")
}

func (t *batchTotal) add(row TuneRow) {
	weigh := func(us float64) float64 { return float64(row.Count) * cmp.Or(us, math.NaN()) }
	t.us += weigh(row.TimeUS)
	t.defaultUS += weigh(row.DefaultUS)
	t.cublasUS += weigh(row.CublasUS)
}
