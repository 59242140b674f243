package results

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/bench"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/internal/text/table"
)

// BenchRow is one config of one problem in bench's --json output, or a problem that has none.
type BenchRow struct {
	Subject
	Source string       `json:"source,omitempty"` // "winner", or "config N" for the Nth --config
	Config rules.Values `json:"config,omitempty"`
	bench.Result
	Baseline  bool   `json:"baseline,omitempty"` // the kernel names the config for comparison, and Source is that name
	Trials    int    `json:"trials"`
	NewTrials int    `json:"new_trials"` // always 0: rows have the same keys as tune's
	Error     string `json:"error,omitempty"`
}

// Bench is the output of bench.
type Bench struct {
	List[BenchRow]
	Totals []bench.Total `json:"totals,omitempty"`
}

// NewBench gives each config that was timed on a card a row, and sums them.
func NewBench(gpu string, timed []bench.Timed) Bench {
	out := Bench{List: List[BenchRow]{GPU: gpu}, Totals: bench.Totals(timed)}
	for _, t := range timed {
		subject := SubjectOfJob(t.Job)
		if t.Error != nil {
			out.Results = append(out.Results, BenchRow{Subject: subject, Trials: t.Trials, Error: t.Error.Error()})
		}
		for i, result := range t.Results {
			candidate := t.Candidates[i]
			row := BenchRow{Subject: subject, Source: candidate.Source, Config: candidate.Config, Result: result, Trials: t.Trials}
			row.Baseline = candidate.Baseline
			out.Results = append(out.Results, row)
		}
	}
	return out
}

// AllTimed returns an error unless every row has a time. A baseline that fails is a finding, and no fault of the user's.
func (b Bench) AllTimed() error {
	untimed := 0
	for _, r := range b.Results {
		if r.Error != "" || r.Failure != "" && !r.Baseline {
			untimed++
		}
	}
	if untimed > 0 {
		return fmt.Errorf("%d of %d rows have no time", untimed, len(b.Results))
	}
	return nil
}

// Text writes the rows and the totals in aligned columns.
func (b Bench) Text(w io.Writer) error { return b.write(w, table.Table.Text) }

// Markdown writes the rows and the totals as pipe tables.
func (b Bench) Markdown(w io.Writer) error { return b.write(w, table.Table.Markdown) }

func (b Bench) write(w io.Writer, style func(table.Table, io.Writer) error) error {
	if err := style(b.rowTable(), w); err != nil {
		return err
	}
	if len(b.Totals) == 0 {
		return nil
	}
	fmt.Fprintf(w, "\nTotals on %s, weighted by count\n\n", printable.Line(b.GPU))
	return style(b.totalTable(), w)
}

func (b Bench) rowTable() table.Table {
	t := table.Table{{
		"shape", "problem", "config", "samples", "CPU µs", "GPU µs", "noise", "batch µs",
		"GB/s", "of peak", "TFLOP/s", "floor µs", "cuBLAS µs", "speed-up", "error",
	}}
	us := func(v float64) string { return table.Figure("%.2f", v) }
	for _, r := range b.Results {
		noise := "-"
		if r.Samples > 1 {
			noise = fmt.Sprintf("%.2f%%", 100*r.Noise)
		}
		verdict := cmp.Or(r.Error, string(r.Failure), fmt.Sprintf("%.1e", r.RelError))
		t.Add(r.Name, r.Problem.String(), cmp.Or(r.Source, "-"), fmt.Sprint(r.Samples),
			us(r.CPUUS), us(r.TimeUS), noise, us(r.BatchUS),
			table.Figure("%.0f", r.GBs), table.Figure("%.1f%%", 100*r.BandwidthUse), table.Figure("%.1f", r.TFLOPs),
			us(r.ReadFloorUS), us(r.CublasUS), speedup(r.CublasUS, r.TimeUS), verdict)
	}
	return t
}

func (b Bench) totalTable() table.Table {
	t := table.Table{{"problem", "config", "shapes", "GPU µs", "floor µs", "cuBLAS µs", "speed-up"}}
	us := func(v float64) string { return table.Figure("%.1f", v) }
	for _, total := range b.Totals {
		t.Add(total.Problem.String(), total.Source, fmt.Sprint(total.Shapes),
			us(total.TimeUS), us(total.ReadFloorUS), us(total.CublasUS), table.Figure("%.2fx", total.Speedup))
	}
	return t
}

// CSV writes JSON's names and bare numbers. It has no totals, so that a column can be summed.
func (b Bench) CSV(w io.Writer) error {
	t := table.Table{{
		"gpu", "name", "kernel", "count", "problem", "source", "config", "samples",
		"cpu_us", "time_us", "noise", "batch_us", "gb_s", "bandwidth_use", "tflop_s", "read_floor_us", "cublas_us", "rel_error",
		"failure", "notes",
	}}
	for _, r := range b.Results {
		t.Add(b.GPU, r.Name, r.Kernel, fmt.Sprint(r.Count), r.Problem.String(), r.Source, r.Config.String(), fmt.Sprint(r.Samples),
			number(r.CPUUS), number(r.TimeUS), number(r.Noise), number(r.BatchUS), number(r.GBs), number(r.BandwidthUse),
			number(r.TFLOPs), number(r.ReadFloorUS), number(r.CublasUS), number(r.RelError),
			string(r.Failure), cmp.Or(r.Error, r.Detail, strings.Join(r.Warnings, "; ")))
	}
	return t.CSV(w)
}

// number is a spreadsheet's cell, which is empty for a figure that is absent.
func number(v float64) string {
	if v > 0 {
		return fmt.Sprintf("%.6g", v)
	}
	return ""
}
