package main

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"

	"github.com/tuna-autotuner/tuna/internal/evaluate/replay"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// space is a recording and its fastest time, which the tuner is never shown.
type space struct {
	*replay.Recording
	cards     []tuner.Card
	configs   int
	optimumUS float64
}

func load(folder string) ([]*space, error) {
	recordings, err := replay.Load(folder)
	if err != nil {
		return nil, err
	}
	var spaces []*space
	for _, r := range recordings {
		s, err := newSpace(r)
		if err != nil {
			return nil, err
		}
		spaces = append(spaces, s)
	}
	return spaces, nil
}

// newSpace finds the optimum by replaying every config.
func newSpace(r *replay.Recording) (*space, error) {
	task := r.Task()
	points, err := task.Space()
	if err != nil {
		return nil, err
	}
	var configs []rules.Values
	for p := range points.All() {
		configs = append(configs, points.Config(p))
	}
	s := &space{Recording: r, cards: replay.Cards([]*replay.Recording{r}), configs: len(configs), optimumUS: math.Inf(1)}
	readings, err := s.cards[0].Try(context.Background(), task, configs, 0)
	if err != nil {
		return nil, err
	}
	for _, reading := range readings {
		if reading.Failure == "" {
			s.optimumUS = min(s.optimumUS, reading.Samples[0])
		}
	}
	return s, nil
}

// tune runs the tuner in a new store that holds only the earlier runs, and returns all that it stored.
func (s *space) tune(strategy string, seed uint64, trials int, earlier ...paramstore.Update) (paramstore.Update, error) {
	folder, err := os.MkdirTemp("", "convergence")
	if err != nil {
		return paramstore.Update{}, err
	}
	defer os.RemoveAll(folder)
	store, err := paramstore.Open(filepath.Join(folder, "tuna.db"), paramstore.Options{})
	if err != nil {
		return paramstore.Update{}, err
	}
	defer store.Close()
	if err := store.Commit(earlier...); err != nil {
		return paramstore.Update{}, err
	}

	task := s.Task()
	options := tuner.Options{Strategy: strategy, Seed: seed, Trials: trials}
	results, err := tuner.Run(context.Background(), store, s.cards, []*tuner.Task{task}, options)
	if err != nil {
		return paramstore.Update{}, err
	}
	stored, err := store.Trials(task.About.Key, task.About.Build)
	return paramstore.Update{Problem: task.About, Trials: stored, Winner: results[0].Winner}, cmp.Or(err, results[0].Err)
}

// curve returns a run's score after each of n trials. One that ended sooner keeps its last score.
func (s *space) curve(run paramstore.Update, n int) []float64 {
	scores := make([]float64, n)
	best := 0.0
	for i := range scores {
		if i < len(run.Trials) && run.Trials[i].Failure == "" {
			best = max(best, s.optimumUS/run.Trials[i].TimeUS)
		}
		scores[i] = best
	}
	return scores
}

// score returns a run's score after n trials.
func (s *space) score(run paramstore.Update, n int) float64 { return s.curve(run, n)[n-1] }
