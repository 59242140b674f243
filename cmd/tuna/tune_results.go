package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/table"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

type tuneRow struct {
	subject
	GPU       string       `json:"gpu"`
	Config    rules.Values `json:"config,omitempty"`
	TimeUS    float64      `json:"time_us,omitempty"`
	Trials    int          `json:"trials"`
	NewTrials int          `json:"new_trials"`
	Failed    int          `json:"failed"`
	Noise     float64      `json:"noise,omitempty"`
	RelError  float64      `json:"rel_error,omitempty"`
	DefaultUS float64      `json:"default_us,omitempty"`
	CublasUS  float64      `json:"cublas_us,omitempty"`
	Busy      bool         `json:"busy,omitempty"`
	Replayed  bool         `json:"replayed,omitempty"`
	Notes     []string     `json:"notes,omitempty"`
	Error     string       `json:"error,omitempty"`
}

func subjectOfTask(t *tuner.Task) subject {
	return subject{Name: t.About.Name, Kernel: t.About.Key.Kernel, Count: t.About.Count, Problem: t.About.Values}
}

func (t *tuning) printResults(outcomes []tuner.Result) error {
	if !t.json {
		for _, kind := range t.kinds {
			ofKind := slices.DeleteFunc(slices.Clone(outcomes), func(r tuner.Result) bool { return r.Task.About.GPU != kind })
			if err := t.printTable(ofKind); err != nil {
				return err
			}
		}
		return nil
	}
	rows := []tuneRow{}
	for _, r := range outcomes {
		row := tuneRow{
			subject: subjectOfTask(r.Task), GPU: r.Task.About.GPU.Name, Replayed: r.Task.About.Key.Replayed,
			Trials: r.Trials, NewTrials: r.New, Failed: r.Failed, Notes: r.Notes,
		}
		if w := r.Winner; w != nil {
			row.Config, row.TimeUS, row.Noise, row.RelError = w.Config, w.TimeUS, w.Noise, w.RelError
			row.DefaultUS, row.CublasUS, row.Busy = w.DefaultUS, w.CublasUS, w.Busy
		}
		if r.Err != nil {
			row.Error = r.Err.Error()
		}
		rows = append(rows, row)
	}
	return t.printJSON(results[tuneRow]{t.kindNames(), rows})
}

func (t *tuning) kindNames() string {
	var names []string
	for _, kind := range t.kinds {
		names = append(names, kind.Name)
	}
	return strings.Join(names, ", ")
}

// modelTotal is the sum of count x time over the problems of one batch size. A missing time makes it NaN.
type modelTotal struct {
	batch                   string
	us, defaultUS, cublasUS float64
}

func (s *modelTotal) add(count int64, w *paramstore.Winner) {
	weigh := func(us float64) float64 { return float64(count) * cmp.Or(us, math.NaN()) }
	s.us, s.defaultUS, s.cublasUS = s.us+weigh(w.TimeUS), s.defaultUS+weigh(w.DefaultUS), s.cublasUS+weigh(w.CublasUS)
}

func (t *tuning) printTable(outcomes []tuner.Result) error {
	if len(outcomes) == 0 {
		return nil
	}
	title := outcomes[0].Task.About.GPU.Name
	if t.replay != "" {
		title += " (replayed)"
	}
	rows := table.Table{{"name", "problem", "count", "µs", "TB/s", "TFLOP/s", "vs default", "vs cuBLAS", "trials", "config"}}
	var totals []*modelTotal
	for _, r := range outcomes {
		about, w, config := r.Task.About, r.Winner, "no winner"
		if w == nil {
			w = new(paramstore.Winner)
		} else {
			config = w.Config.String()
		}
		rows.Add(about.Name, problemText(about), fmt.Sprint(about.Count), table.Figure("%.1f", w.TimeUS),
			table.Figure("%.2f", r.Bytes/w.TimeUS/1e6), table.Figure("%.1f", r.Flops/w.TimeUS/1e6),
			table.Figure("%.2fx", w.DefaultUS/w.TimeUS), table.Figure("%.2fx", w.CublasUS/w.TimeUS), fmt.Sprint(r.Trials), config)

		batch := ""
		if about.Rules != nil && len(about.Rules.Dimensions) > 1 {
			first := about.Rules.Dimensions[0].Name
			batch = rules.Values{first: about.Values[first]}.String()
		}
		at := slices.IndexFunc(totals, func(s *modelTotal) bool { return s.batch == batch })
		if at < 0 {
			at, totals = len(totals), append(totals, &modelTotal{batch: batch})
		}
		totals[at].add(about.Count, w)
	}
	for i := 0; i < len(totals) && (len(outcomes) > len(totals) || outcomes[0].Task.About.Count > 1); i++ {
		s := totals[i]
		rows.Add("total", s.batch, "", table.Figure("%.1f", s.us), "", "", table.Figure("%.2fx", s.defaultUS/s.us), table.Figure("%.2fx", s.cublasUS/s.us), "", "")
	}
	return errors.Join(table.Table{{title}}.Text(t.stdout), rows.Text(t.stdout))
}

// problemText writes a problem in its manifest's order.
func problemText(p paramstore.Problem) string {
	if p.Rules == nil {
		return p.Values.String()
	}
	var parts []string
	for _, key := range p.Rules.Keys() {
		if v, ok := p.Values[key]; ok {
			parts = append(parts, key+"="+rules.Spell(v))
		}
	}
	return strings.Join(parts, " ")
}
