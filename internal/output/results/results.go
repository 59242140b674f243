// Package results turns what the commands found into rows, tables and lines of progress. The rows'
// JSON names are released, and scripts depend on them.
package results

import (
	"strings"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/tuner"
)

// Subject is the problem that a row is about. Every row of --json output begins with it.
type Subject struct {
	Name    string       `json:"name"`
	Kernel  string       `json:"kernel"`
	Count   int64        `json:"count"`
	Problem rules.Values `json:"problem"`
}

// List is the --json output of tune, verify, bench and status.
type List[Row any] struct {
	GPU     string `json:"gpu"` // the cards' names, joined by commas
	Results []Row  `json:"results"`
}

// SubjectOfJob is the subject of a row about one of a shapes file's problems.
func SubjectOfJob(job shapes.Job) Subject {
	return Subject{Name: job.Name, Kernel: job.Kernel.Name, Count: job.Count, Problem: job.Problem}
}

func subjectOfTask(t *tuner.Task) Subject {
	return Subject{Name: t.About.Name, Kernel: t.About.Key.Kernel, Count: t.About.Count, Problem: t.About.Values}
}

// Shapes is the --json output of shapes. It is about no card.
type Shapes struct {
	Results []Subject `json:"results"`
}

// NewShapes lists jobs as tune would.
func NewShapes(jobs []shapes.Job) Shapes {
	list := Shapes{Results: []Subject{}}
	for _, job := range jobs {
		list.Results = append(list.Results, SubjectOfJob(job))
	}
	return list
}

func namesOf(kinds []gpus.Spec) string {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.Name)
	}
	return strings.Join(names, ", ")
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// speedup is a cell that says how many times faster us is than a baseline.
func speedup(baselineUS, us float64) string { return table.Figure("%.2fx", baselineUS/us) }
