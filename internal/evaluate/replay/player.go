package replay

import (
	"context"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

// Task returns the recording as a problem to tune. Its space is its results, and its build is their
// hash, so the trials of another recording of the problem are not taken for its own.
func (r *Recording) Task() *tuner.Task {
	task := &tuner.Task{
		About: paramstore.Problem{
			Key:         r.key(),
			GPU:         r.GPU,
			Values:      r.Problem,
			Name:        r.Name,
			Count:       r.Count,
			Restriction: tuner.DescribeRestriction(r.Only),
			Build:       paramstore.Build{Source: r.hash},
		},
		Space:      r.space,
		Restricted: len(r.Only) > 0,
		Legal: func(config rules.Values) bool {
			_, recorded := r.outcomeOf(config)
			return recorded
		},
	}
	if r.instance == nil {
		return task
	}
	task.Default = maps.Clone(r.instance.Default)
	maps.DeleteFunc(task.Default, func(name string, _ any) bool { return r.predates(r.instance.Kernel, name) })
	task.About.Rules = r.instance.Kernel.Rules
	task.About.Origin = r.instance.Kernel.Origin
	task.About.Layout = r.instance.Kernel.Layout
	if setup, err := r.instance.Setup(); err == nil && setup.BytesIn == "" {
		task.About.Flops = setup.Flops
		task.About.Bytes = setup.Bytes
	}
	return task
}

// space returns the recorded configs that Only allows.
func (r *Recording) space() (*search.Space, error) {
	points := make([]search.Point, len(r.rows))
	for i, row := range r.rows {
		points[i] = row.point
	}
	for i, param := range r.whole.Params {
		if only := r.Only[param.Name]; only != nil {
			points = slices.DeleteFunc(points, func(p search.Point) bool { return expr.Index(only, param.Values[p[i]]) < 0 })
		}
	}
	return search.Listed(r.whole.Params, points), nil
}

// Cards returns a card of each kind that the recordings were made on, which answers from them.
func Cards(recordings []*Recording) []tuner.Card {
	all := player{}
	var cards []tuner.Card
	for _, r := range recordings {
		all[r.key()] = r
		if !slices.ContainsFunc(cards, func(c tuner.Card) bool { return c.GPU == r.GPU }) {
			cards = append(cards, tuner.Card{Evaluator: all, GPU: r.GPU})
		}
	}
	return cards
}

// player is a tuner.Evaluator that answers with the recorded time, the same whenever it is asked.
type player map[parammap.Key]*Recording

func (p player) Try(ctx context.Context, task *tuner.Task, configs []rules.Values, _ float64) ([]plan.Reading, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	readings := make([]plan.Reading, len(configs))
	for i, config := range configs {
		readings[i] = p[task.About.Key].reading(config)
	}
	return readings, nil
}

func (p player) Race(ctx context.Context, task *tuner.Task, configs []rules.Values, _ int) (tuner.Rounds, error) {
	readings, err := p.Try(ctx, task, configs, 0)
	timings := tuner.Rounds{Readings: readings}
	if us := p[task.About.Key].cublasUS; us > 0 {
		timings.Cublas = []float64{us}
	}
	return timings, err
}

func (player) Busy() bool          { return false }
func (player) Release(*tuner.Task) {}

func (r *Recording) reading(config rules.Values) plan.Reading {
	found, recorded := r.outcomeOf(config)
	switch {
	case !recorded:
		return plan.Reading{Failure: plan.FailInvalid, Detail: "it is not in the recording"}
	case found.failure != "":
		return plan.Reading{Failure: found.failure, Detail: found.detail}
	}
	return plan.Reading{Samples: []float64{found.us}}
}
