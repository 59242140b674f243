package results

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// Status is one row of status.
type Status struct {
	Subject
	GPU        string       `json:"gpu"`
	State      string       `json:"state"`
	Config     rules.Values `json:"config,omitzero"`
	TimeUS     float64      `json:"time_us,omitempty"`
	BestConfig rules.Values `json:"best_config,omitzero"` // the fastest trial, which has not been re-timed
	BestUS     float64      `json:"best_us,omitempty"`
	Trials     int          `json:"trials"`
	NewTrials  int          `json:"new_trials"` // always 0; it is here so that one script reads this and tune's rows
	Failed     int          `json:"failed"`
	Replayed   bool         `json:"replayed"`
	Stale      bool         `json:"stale"`
	Busy       bool         `json:"busy,omitempty"`
	ByEvents   bool         `json:"by_events,omitempty"`

	Provisional bool   `json:"provisional,omitempty"`
	Reason      string `json:"reason,omitempty"` // why it is "illegal", or the error that left it "failing"
}

// StatusList returns a row for each selected problem.
func StatusList(s *stored.Selection) List[Status] {
	rows := []Status{}
	var cards []string
	for _, p := range s.Problems {
		row := newStatus(p)
		if reason, illegal := s.Illegal[p.Key]; illegal {
			row.State = "illegal"
			row.Reason = reason
		}
		rows = append(rows, row)
		if !slices.Contains(cards, p.Key.GPU) {
			cards = append(cards, p.Key.GPU)
		}
	}
	return List[Status]{GPU: strings.Join(cards, ", "), Results: rows}
}

func newStatus(p paramstore.Problem) Status {
	row := Status{
		Subject:  Subject{Name: p.Name, Kernel: p.Key.Kernel, Count: p.Count, Problem: p.Values},
		GPU:      p.Key.GPU,
		State:    stateOf(p),
		Trials:   p.Trials,
		Failed:   p.Failed,
		Replayed: p.Key.Replayed,
		Stale:    p.Stale(),
		Reason:   p.StoppedBy(),
	}
	if p.Best != nil {
		row.BestConfig = p.Best.Config
		row.BestUS = p.Best.TimeUS
	}
	if p.Winner != nil {
		row.Config = p.Winner.Config
		row.TimeUS = p.Winner.TimeUS
		row.Busy = p.Winner.Busy
		row.ByEvents = p.Winner.ByEvents
		row.Provisional = p.Winner.Provisional()
	}
	return row
}

func stateOf(p paramstore.Problem) string {
	switch {
	case p.Stale():
		return "stale"
	case p.Winner != nil:
		return "tuned"
	case p.StoppedBy() != "":
		return "failing"
	case p.Best != nil:
		return "searching"
	case p.Trials > 0:
		return "failing"
	}
	return "waiting"
}

// StatusTable shows each problem's winner or, until it has one, its fastest trial.
func StatusTable(rows []Status) table.Table {
	t := table.Table{{"gpu", "name", "kernel", "problem", "state", "trials", "failed", "µs", "config"}}
	for _, r := range rows {
		config, timeUS := r.Config, r.TimeUS
		if config == nil {
			config, timeUS = r.BestConfig, r.BestUS
		}
		t.Add(r.GPU, r.Name, r.Kernel, r.Problem.String(), r.markedState(),
			strconv.Itoa(r.Trials), strconv.Itoa(r.Failed), table.Figure("%.2f", timeUS), config.String())
	}
	return t
}

func (r Status) markedState() string {
	state := r.State
	if r.Provisional {
		state += ", provisional"
	}
	if r.Replayed {
		state += ", replayed"
	}
	if r.ByEvents {
		state += ", by events"
	}
	if r.Busy {
		state += ", busy card"
	}
	return state
}
