// Package lineup decides which configs of which problems verify and bench run: stored winners,
// configs that a user typed, or random ones.
package lineup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Request says what to run.
type Request struct {
	GPU    gpus.Spec
	Jobs   []shapes.Job // if nil, the problems that are stored for GPU
	Stored []paramstore.Problem

	Winners  bool
	Typed    []string // name=value pairs, or "default"
	Sample   int
	Seed     uint64
	Searched bool // sample only what a search would try
}

// Entrant is a config, and where it came from.
type Entrant struct {
	Source string
	Config rules.Values
}

// Problem is a job with its entrants, or with the reason why it has none.
type Problem struct {
	shapes.Job
	Instance *kernels.Instance // nil if the card cannot run the job
	Entrants []Entrant
	Err      error
	Notes    []string
	Trials   int
}

// String names the problem in a message.
func (p *Problem) String() string { return fmt.Sprintf("%s (%s)", p.Name, p.Problem) }

// Configs lists the entrants' configs.
func (p *Problem) Configs() []rules.Values {
	var configs []rules.Values
	for _, e := range p.Entrants {
		configs = append(configs, e.Config)
	}
	return configs
}

// Build returns a problem for each job. A typed config is left out, with a note, where it is
// illegal; one that is legal nowhere is an error.
func Build(r Request) ([]*Problem, error) {
	jobs, err := r.jobs()
	if err != nil {
		return nil, err
	}
	stored := map[parammap.Key]paramstore.Problem{}
	for _, record := range r.Stored {
		stored[record.Key] = record
	}
	var problems []*Problem
	for _, job := range jobs {
		p, record := &Problem{Job: job}, stored[parammap.NewKey(r.GPU, job.Kernel.Name, job.Problem, false)]
		problems, p.Trials = append(problems, p), record.Trials
		if p.Err = job.Kernel.Runnable(); p.Err != nil {
			return nil, p.Err
		}
		if p.Instance, p.Err = job.Kernel.Bind(job.Problem, r.GPU); p.Err != nil {
			p.Instance = nil
		} else if r.Winners && record.Winner != nil {
			p.enterWinner(record.Winner)
		}
	}
	bound := slices.DeleteFunc(slices.Clone(problems), func(p *Problem) bool { return p.Instance == nil })
	for i, text := range r.Typed {
		if err := enterTyped(bound, fmt.Sprint("config ", i+1), text); err != nil {
			return nil, err
		}
	}
	for _, p := range bound {
		if err := r.finish(p); err != nil {
			return nil, err
		}
	}
	return problems, nil
}

func (r Request) jobs() ([]shapes.Job, error) {
	if r.Jobs != nil {
		return r.Jobs, nil
	}
	var jobs []shapes.Job
	loaded := map[string]*kernels.Kernel{}
	for _, record := range r.Stored {
		if record.Key != parammap.NewKey(r.GPU, record.Key.Kernel, record.Values, false) {
			continue
		}
		if loaded[record.Origin] == nil {
			kernel, err := kernels.Load(record.Origin)
			if err != nil {
				return nil, fmt.Errorf("loading the kernel of %s (--shapes chooses other problems): %w", record.Name, err)
			}
			loaded[record.Origin] = kernel
		}
		jobs = append(jobs, shapes.Job{Name: record.Name, Count: record.Count, Kernel: loaded[record.Origin], Problem: record.Values})
	}
	if jobs == nil {
		return nil, input.Errorf("the store has nothing that was tuned on %s: run tuna tune, or give --shapes", r.GPU.Name)
	}
	return jobs, nil
}

func (p *Problem) enterWinner(w *paramstore.Winner) {
	if w.Build.Source != p.Kernel.Hash {
		p.Notes = append(p.Notes, "its winner is stale: the kernel has changed since it was tuned")
	}
	if err := p.enter("winner", w.Config); err != nil {
		p.Notes = append(p.Notes, fmt.Sprint("its winner is left out: ", err))
	}
}

// enter adds a config, with defaults for the parameters that it leaves out, if that is legal.
func (p *Problem) enter(source string, partial rules.Values) error {
	config, err := p.Kernel.Rules.Complete(p.Problem, p.Instance.GPU, partial)
	if err == nil {
		err = p.Instance.Check(config)
	}
	if err == nil {
		p.Entrants = append(p.Entrants, Entrant{source, config})
	}
	return err
}

// finish adds the random entrants, and says why a problem is left with none.
func (r Request) finish(p *Problem) error {
	if r.Sample > 0 {
		space := p.Instance.LegalSpace
		if r.Searched {
			space = p.Instance.Space
		}
		s, err := space(p.Only)
		if err != nil {
			return err
		}
		for _, config := range Sample(p.Instance, s, r.Sample, r.Seed) {
			p.Entrants = append(p.Entrants, Entrant{"sample", config})
		}
	}
	switch {
	case len(p.Entrants) > 0:
	case r.Winners && len(r.Typed) == 0:
		p.Err = errors.New("it has no winner: run tuna tune")
	default:
		p.Err = errors.New("it has no legal config among those asked for")
	}
	return nil
}
