package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/export"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/table"
	"github.com/tuna-autotuner/tuna/paramstore"
)

func init() { commands = append(commands, statusCommand) }

type statusRow struct {
	subject
	GPU        string       `json:"gpu"`
	State      string       `json:"state"`
	Config     rules.Values `json:"config,omitzero"`
	TimeUS     float64      `json:"time_us,omitempty"`
	BestConfig rules.Values `json:"best_config,omitzero"` // the fastest trial, which has not been re-timed
	BestUS     float64      `json:"best_us,omitempty"`
	Trials     int          `json:"trials"`
	NewTrials  int          `json:"new_trials"`
	Failed     int          `json:"failed"`
	Replayed   bool         `json:"replayed"`
	Stale      bool         `json:"stale"`
	Busy       bool         `json:"busy,omitempty"`
}

func statusCommand(a *app) *cobra.Command {
	var f storeFilter
	cmd := &cobra.Command{
		Use: "status", Short: "Show progress and winners so far, also during a tune", Args: cobra.NoArgs,
		Example: "  tuna status\n  tuna status --gpu h100 --shapes llama70b.yaml --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, all, filter, err := f.read(a, cmd)
			if err != nil {
				return err
			}
			problems, err := filter.Apply(export.Refresh(all))
			if err != nil {
				return err
			}
			report, cards := results[statusRow]{Results: []statusRow{}}, []string{}
			for _, p := range problems {
				if report.Results = append(report.Results, newStatusRow(p)); !slices.Contains(cards, p.Key.GPU) {
					cards = append(cards, p.Key.GPU)
				}
			}
			if report.GPU = strings.Join(cards, ", "); f.json {
				return a.printJSON(report)
			}
			return a.printStatus(report.Results)
		},
	}
	f.flags(cmd)
	f.jsonFlag(cmd)
	return cmd
}

func newStatusRow(p paramstore.Problem) statusRow {
	row := statusRow{subject: subject{p.Name, p.Key.Kernel, p.Count, p.Values}, GPU: p.Key.GPU, State: "waiting",
		Trials: p.Trials, Failed: p.Failed, Replayed: p.Key.Replayed, Stale: p.Stale()}
	if p.Best != nil {
		row.State, row.BestConfig, row.BestUS = "searching", p.Best.Config, p.Best.TimeUS
	} else if p.Trials > 0 {
		row.State = "failing"
	}
	if w := p.Winner; w != nil {
		row.State, row.Config, row.TimeUS, row.Busy = "tuned", w.Config, w.TimeUS, w.Busy
	}
	if row.Stale {
		row.State = "stale"
	}
	return row
}

func (a *app) printStatus(rows []statusRow) error {
	t := table.Table{{"gpu", "name", "kernel", "problem", "state", "trials", "failed", "µs", "config"}}
	trials, winners, stale := 0, 0, 0
	for _, r := range rows {
		if trials += r.Trials; r.Config == nil {
			r.Config, r.TimeUS = r.BestConfig, r.BestUS
		} else {
			winners++
		}
		if r.Stale {
			stale++
		}
		if r.Replayed {
			r.State += ", replayed"
		}
		if r.Busy {
			r.State += ", busy card"
		}
		t.Add(r.GPU, r.Name, r.Kernel, r.Problem.String(), r.State, strconv.Itoa(r.Trials), strconv.Itoa(r.Failed), table.Figure("%.2f", r.TimeUS), r.Config.String())
	}
	if err := t.Text(a.stdout); err != nil {
		return err
	}
	a.note("problems: %d, winners: %d, trials: %d", len(rows), winners, trials)
	if stale > 0 {
		a.note("stale winners: %d; the kernel's source or NVRTC has changed since, so tune them again", stale)
	}
	return nil
}
