package main

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"

	"github.com/tuna-autotuner/tuna/internal/replay"
	"github.com/tuna-autotuner/tuna/internal/rules"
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

func load(folder string) (spaces []*space, err error) {
	recordings, err := replay.Load(folder)
	if err != nil {
		return nil, err
	}
	for _, r := range recordings {
		task, s := r.Task(), &space{Recording: r, cards: replay.Cards([]*replay.Recording{r}), optimumUS: math.Inf(1)}
		points, err := task.Space()
		if err != nil {
			return nil, err
		}
		var configs []rules.Values
		for p := range points.All() {
			configs = append(configs, points.Config(p))
		}
		readings, err := s.cards[0].Try(context.Background(), task, configs, 0)
		if err != nil {
			return nil, err
		}
		for _, reading := range readings {
			if reading.Failure == "" {
				s.optimumUS = min(s.optimumUS, reading.Samples[0])
			}
		}
		s.configs, spaces = len(configs), append(spaces, s)
	}
	return spaces, nil
}

// outcome is all that a tune stored.
type outcome = paramstore.Update

// tune runs the tuner in a new store that holds only the earlier outcomes.
func (s *space) tune(strategy string, seed uint64, trials int, earlier ...outcome) (outcome, error) {
	folder, err := os.MkdirTemp("", "convergence")
	if err != nil {
		return outcome{}, err
	}
	defer os.RemoveAll(folder)
	store, err := paramstore.Open(filepath.Join(folder, "tuna.db"), paramstore.Options{})
	if err != nil {
		return outcome{}, err
	}
	defer store.Close()
	if err := store.Commit(earlier...); err != nil {
		return outcome{}, err
	}
	task := s.Task()
	results, err := tuner.Run(context.Background(), store, s.cards, []*tuner.Task{task}, tuner.Options{Strategy: strategy, Seed: seed, Trials: trials})
	if err != nil {
		return outcome{}, err
	}
	stored, err := store.Trials(task.About.Key, task.About.Build)
	return outcome{Problem: task.About, Trials: stored, Winner: results[0].Winner}, cmp.Or(err, results[0].Err)
}

// shares returns the optimum's time over the best so far, after each of n trials.
func (s *space) shares(o outcome, n int) []float64 {
	shares, best := make([]float64, n), 0.0
	for i := range shares {
		if i < len(o.Trials) && o.Trials[i].Failure == "" {
			best = max(best, s.optimumUS/o.Trials[i].TimeUS)
		}
		shares[i] = best
	}
	return shares
}
