package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/input"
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

func (t *tuning) printTable(outcomes []tuner.Result) error {
	if len(outcomes) == 0 {
		return nil
	}
	title := outcomes[0].Task.About.GPU.Name
	if t.replay != "" {
		title += " (replayed)"
	}
	rows := table.Table{{"name", "problem", "count", "µs", "rate", "vs default", "vs cuBLAS", "trials", "config"}}
	var totals []*modelTotal
	for _, r := range outcomes {
		about, w, config := r.Task.About, r.Winner, "no winner"
		if w == nil {
			w = new(paramstore.Winner)
		} else {
			config = w.Config.String()
		}
		rows.Add(about.Name, problemText(about), fmt.Sprint(about.Count), table.Figure("%.1f", w.TimeUS), rateText(r, w.TimeUS),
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
		for sum, us := range map[*float64]float64{&totals[at].us: w.TimeUS, &totals[at].defaultUS: w.DefaultUS, &totals[at].cublasUS: w.CublasUS} {
			if *sum += float64(about.Count) * us; us == 0 {
				*sum = math.NaN()
			}
		}
	}
	for i := 0; i < len(totals) && (len(outcomes) > len(totals) || outcomes[0].Task.About.Count > 1); i++ {
		s := totals[i]
		rows.Add("total", s.batch, "", table.Figure("%.1f", s.us), "", table.Figure("%.2fx", s.defaultUS/s.us), table.Figure("%.2fx", s.cublasUS/s.us), "", "")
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

// rateText gives the rate that bounds a problem: of bytes, unless each is used for much arithmetic.
func rateText(r tuner.Result, us float64) string {
	const computeBound = 200 // operations for each byte
	if r.Flops > computeBound*r.Bytes {
		return table.Figure("%.1f TFLOP/s", r.Flops/us/1e6)
	}
	return table.Figure("%.2f TB/s", r.Bytes/us/1e6)
}

// explain names this run's failures, each cause once, and returns an error if a problem fell short.
func (t *tuning) explain(outcomes []tuner.Result) error {
	var failures []paramstore.Trial
	var owners []*tuner.Task
	short, describe := 0, fmt.Errorf
	for _, r := range outcomes {
		own := r.Failures
		if all := new(tuner.AllFailed); errors.As(r.Err, &all) && len(own) == 0 {
			own = []paramstore.Trial{all.First}
		}
		failures, owners = append(failures, own...), append(owners, slices.Repeat([]*tuner.Task{r.Task}, len(own))...)
		if r.Err != nil {
			t.note("%s: %v%s", t.name(r.Task), r.Err, advice(r.Err))
			if short++; input.IsMistake(r.Err) {
				describe = input.Errorf
			}
		}
	}
	t.listCauses(failures, owners)
	if short > 0 {
		return describe("%d of %d problems could not be tuned", short, len(outcomes))
	}
	return nil
}

func advice(err error) string {
	switch {
	case errors.Is(err, tuner.ErrEmptySpace):
		return "; `tuna space` shows what each rule rejects"
	case errors.Is(err, tuner.ErrNoTrials):
		return "; raise --trials"
	case errors.Is(err, tuner.ErrOutOfTime):
		return "; raise --time"
	}
	return ""
}

// listCauses shows the commonest causes of failures, whose tasks are owners.
func (t *tuning) listCauses(failures []paramstore.Trial, owners []*tuner.Task) {
	const shown, lines = 8, 6
	causes := tuner.Causes(failures)
	for _, c := range causes[:min(len(causes), shown)] {
		task := owners[c.At]
		t.note("%d failed (%s), such as %v in %s", c.Count, c.First.Failure, c.First.Config, t.name(task))
		detail := slices.Collect(strings.Lines(c.First.Detail))
		for _, line := range detail[:min(len(detail), lines)] {
			t.note("    %s", strings.TrimRight(line, "\n"))
		}
		if t.replay == "" && !t.dryRun {
			t.note("    to reproduce: %s", t.reproduce(task, c.First.Config))
		}
	}
	if len(causes) > shown {
		t.note("and %d other causes of failure", len(causes)-shown)
	}
}

var shellWord = regexp.MustCompile(`^[\w=.,:/+-]+$`)

// reproduce returns the command that runs one config of one problem.
func (t *tuning) reproduce(task *tuner.Task, config rules.Values) string {
	words := []string{"tuna", "verify", "--shapes", task.About.Origin}
	if t.gpu != "" {
		words = append(words, "--gpu", task.About.GPU.Name)
	}
	for pair := range strings.FieldsSeq(problemText(task.About)) {
		words = append(words, "--set", pair)
	}
	words = append(words, "--config", config.String(), "--once")
	for i, word := range words {
		if !shellWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
