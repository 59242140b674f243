// Package selection decides which configs of which problems verify and bench run: stored winners,
// configs that a user typed, or random ones.
package selection

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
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

// Candidate is a config, and where it came from.
type Candidate struct {
	Source   string // "winner", "sample", or "config N" for the Nth that was typed
	Config   rules.Values
	Baseline bool // the kernel names it for comparison, and Source is that name
}

// Problem is a job with its candidates, or with the reason why it has none.
type Problem struct {
	shapes.Job
	Instance   *manifest.Instance // nil if the card cannot run the job
	Candidates []Candidate
	Err        error
	Notes      []string
	Trials     int    // how many are stored
	Toolchain  string // that the winner was tuned with, if it is a candidate
}

// String names the problem in a message.
func (p *Problem) String() string { return fmt.Sprintf("%s (%s)", p.Name, p.Problem) }

// Configs lists the candidates' configs.
func (p *Problem) Configs() []rules.Values {
	var configs []rules.Values
	for _, candidate := range p.Candidates {
		configs = append(configs, candidate.Config)
	}
	return configs
}

// Build returns a problem for each job. A typed config is left out, with a note, where it is
// illegal; one that is legal nowhere is an error.
func Build(r Request) ([]*Problem, error) {
	problems, err := r.problems()
	if err != nil {
		return nil, err
	}
	bound := slices.DeleteFunc(slices.Clone(problems), func(p *Problem) bool { return p.Instance == nil })
	for i, text := range r.Typed {
		if err := addTyped(bound, fmt.Sprint("config ", i+1), text); err != nil {
			return nil, err
		}
	}
	for _, p := range bound {
		if err := r.addSample(p); err != nil {
			return nil, err
		}
		if len(p.Candidates) == 0 {
			p.Err = r.whyNoCandidate()
		}
	}
	return problems, nil
}

// problems binds each job to the card, and adds its winner if that is asked for.
func (r Request) problems() ([]*Problem, error) {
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
		if err := job.Kernel.Runnable(); err != nil {
			return nil, err
		}
		record := stored[r.key(job.Kernel.Name, job.Problem)]
		p := &Problem{Job: job, Trials: record.Trials}
		problems = append(problems, p)
		in, err := job.Kernel.Bind(job.Problem, r.GPU)
		if err != nil {
			p.Err = err
			continue
		}
		p.Instance = in
		if r.Winners && record.Winner != nil {
			p.addWinner(record.Winner)
		}
	}
	return problems, nil
}

// key is where the store keeps what was measured on this card, as opposed to replayed.
func (r Request) key(kernel string, problem rules.Values) parammap.Key {
	return parammap.NewKey(r.GPU, kernel, problem, false)
}

func (r Request) jobs() ([]shapes.Job, error) {
	if r.Jobs != nil {
		return r.Jobs, nil
	}
	var jobs []shapes.Job
	loaded := map[string]*manifest.Kernel{}
	for _, record := range r.Stored {
		if record.Key != r.key(record.Key.Kernel, record.Values) {
			continue
		}
		if loaded[record.Origin] == nil {
			kernel, err := kernels.Load(record.Origin)
			if err != nil {
				return nil, printable.Errorf("loading the kernel of %s (--shapes chooses other problems): %w", record.Name, err)
			}
			loaded[record.Origin] = kernel
		}
		job := shapes.Job{Name: record.Name, Count: record.Count, Kernel: loaded[record.Origin], Problem: record.Values}
		jobs = append(jobs, job)
	}
	if jobs == nil {
		return nil, input.Errorf("the store has nothing that was tuned on %s: run tuna tune, or give --shapes", r.GPU.Name)
	}
	return jobs, nil
}

func (p *Problem) addWinner(w *paramstore.Winner) {
	p.Toolchain = w.Build.NVRTC
	if !p.Kernel.HasHash(w.Build.Source) {
		p.Notes = append(p.Notes, "its winner is stale: the kernel has changed since it was tuned")
	}
	if err := p.add("winner", w.Config); err != nil {
		p.Notes = append(p.Notes, fmt.Sprint("its winner is left out: ", err))
	}
}

// add adds a config, with defaults for the parameters that it leaves out, if that is legal.
func (p *Problem) add(source string, partial rules.Values) error {
	config, err := p.Kernel.Rules.Legal(p.Problem, p.Instance.GPU, partial)
	if err != nil {
		return err
	}
	p.Candidates = append(p.Candidates, Candidate{Source: source, Config: config})
	return nil
}

func (r Request) addSample(p *Problem) error {
	if r.Sample == 0 {
		return nil
	}
	spaceOf := p.Instance.LegalSpace
	if r.Searched {
		spaceOf = p.Instance.Space
	}
	space, err := spaceOf(p.Only)
	if err != nil {
		return err
	}
	for _, config := range Sample(p.Instance, space, r.Sample, r.Seed) {
		p.Candidates = append(p.Candidates, Candidate{Source: "sample", Config: config})
	}
	return nil
}

func (r Request) whyNoCandidate() error {
	if r.Winners && len(r.Typed) == 0 {
		return errors.New("it has no winner: run tuna tune")
	}
	return errors.New("it has no legal config among those asked for")
}
