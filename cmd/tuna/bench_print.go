package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/bench"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/table"
)

type benchRow struct {
	subject
	Source string       `json:"source,omitempty"` // "winner", or "config N" for the Nth --config
	Config rules.Values `json:"config,omitempty"`
	bench.Result
	Trials    int    `json:"trials"`
	NewTrials int    `json:"new_trials"`
	Error     string `json:"error,omitempty"`
}

type benchOutput struct {
	results[benchRow]
	Totals []bench.Total `json:"totals,omitempty"`
}

func (a *app) printBench(out benchOutput, format string) error {
	write := table.Table.Text
	switch format {
	case "json":
		return a.printJSON(out)
	case "csv":
		return out.spreadsheet().CSV(a.stdout)
	case "markdown":
		write = table.Table.Markdown
	}
	if err := write(out.layers(), a.stdout); err != nil || len(out.Totals) == 0 {
		return err
	}
	if _, err := io.WriteString(a.stdout, "\nTotals on "+out.GPU+", weighted by count\n\n"); err != nil {
		return err
	}
	return write(out.totals(), a.stdout)
}

func (o benchOutput) layers() table.Table {
	t := table.Table{{"shape", "problem", "config", "samples", "CPU µs", "GPU µs", "noise", "batch µs", "GB/s", "of peak", "TFLOP/s", "floor µs", "cuBLAS µs", "speed-up", "error"}}
	us := func(v float64) string { return table.Figure("%.2f", v) }
	for _, r := range o.Results {
		noise, verdict := "-", cmp.Or(r.Error, string(r.Failure), fmt.Sprintf("%.1e", r.RelError))
		if r.Samples > 1 {
			noise = fmt.Sprintf("%.2f%%", 100*r.Noise)
		}
		t.Add(r.Name, r.Problem.String(), cmp.Or(r.Source, "-"), fmt.Sprint(r.Samples), us(r.CPUUS), us(r.TimeUS), noise, us(r.BatchUS),
			table.Figure("%.0f", r.GBs), table.Figure("%.1f%%", 100*r.BandwidthUse), table.Figure("%.1f", r.TFLOPs),
			us(r.ReadFloorUS), us(r.CublasUS), table.Figure("%.2fx", r.CublasUS/r.TimeUS), verdict)
	}
	return t
}

func (o benchOutput) totals() table.Table {
	t := table.Table{{"problem", "config", "shapes", "GPU µs", "floor µs", "cuBLAS µs", "speed-up"}}
	us := func(v float64) string { return table.Figure("%.1f", v) }
	for _, s := range o.Totals {
		t.Add(s.Problem.String(), s.Source, fmt.Sprint(s.Shapes), us(s.TimeUS), us(s.ReadFloorUS), us(s.CublasUS), table.Figure("%.2fx", s.Speedup))
	}
	return t
}

// spreadsheet has JSON's names and bare numbers. It has no totals, so that a column can be summed.
func (o benchOutput) spreadsheet() table.Table {
	t := table.Table{strings.Fields("gpu name kernel count problem source config samples cpu_us time_us noise batch_us " +
		"gb_s bandwidth_use tflop_s read_floor_us cublas_us rel_error failure notes")}
	for _, r := range o.Results {
		row := []string{o.GPU, r.Name, r.Kernel, fmt.Sprint(r.Count), r.Problem.String(), r.Source, r.Config.String(), fmt.Sprint(r.Samples)}
		for _, v := range []float64{r.CPUUS, r.TimeUS, r.Noise, r.BatchUS, r.GBs, r.BandwidthUse, r.TFLOPs, r.ReadFloorUS, r.CublasUS, r.RelError} {
			cell := ""
			if v > 0 {
				cell = fmt.Sprintf("%.6g", v)
			}
			row = append(row, cell)
		}
		t.Add(append(row, string(r.Failure), cmp.Or(r.Error, r.Detail, strings.Join(r.Warnings, "; ")))...)
	}
	return t
}
