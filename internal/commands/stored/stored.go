// Package stored chooses among a store's problems, and brings them up to date with their kernels.
// It is what status, export, report and forget do short of printing.
package stored

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Selection is the problems of a store that a Filter chose.
type Selection struct {
	// Problems are judged against their kernels as those are now. They include the problems of
	// Filter.Jobs that the store lacks.
	Problems []paramstore.Problem
	// Tuned are those that the store has, exactly as it has them.
	Tuned []paramstore.Problem
	// All are the store's problems, whether or not they were chosen.
	All []paramstore.Problem
	// Illegal says, of each problem whose winner was taken out of Problems, why that may not be used.
	Illegal map[parammap.Key]string
	// Kernels loads the problems' kernels.
	Kernels *Kernels

	store  *paramstore.Store
	builds map[parammap.Key]paramstore.Build
}

// Select reads the store at path. It neither creates the store nor keeps a tune from writing to it.
func Select(path string, filter Filter) (*Selection, error) {
	store, err := paramstore.Open(path, paramstore.Options{ReadOnly: true})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, input.Errorf("there is no store at %s: run tuna tune first, or name one with --db", path)
	}
	if err != nil {
		return nil, err
	}
	all, err := store.Problems()
	if err != nil {
		return nil, err
	}
	chosen, err := filter.apply(all)
	if err != nil {
		return nil, err
	}

	s := &Selection{Illegal: map[parammap.Key]string{}, Kernels: &Kernels{}, store: store, builds: map[parammap.Key]paramstore.Build{}}
	s.All = all
	for _, p := range all {
		s.builds[p.Key] = p.Build
	}
	latest := latestTunes(all)
	for _, p := range chosen {
		if _, inStore := s.builds[p.Key]; inStore {
			s.Tuned = append(s.Tuned, p)
			p = s.refresh(p, latest)
		}
		s.Problems = append(s.Problems, p)
	}
	return s, checkRestrictions(filter.Jobs, s.Problems)
}

// Trials returns the trials of a problem's latest tune.
func (s *Selection) Trials(key parammap.Key) ([]paramstore.Trial, error) {
	return s.store.Trials(key, s.builds[key])
}

// HasTried reports whether a problem's latest tune tried a config.
func (s *Selection) HasTried(key parammap.Key, config parammap.Values) (bool, error) {
	trials, err := s.Trials(key)
	return slices.ContainsFunc(trials, func(t paramstore.Trial) bool { return t.Config.String() == config.String() }), err
}

// IllegalWinners returns a line on each winner that may not be used.
func (s *Selection) IllegalWinners() []string {
	var lines []string
	for _, p := range s.Problems {
		if reason, illegal := s.Illegal[p.Key]; illegal {
			lines = append(lines, fmt.Sprintf("%s: %s; tune it again", p.Key, reason))
		}
	}
	return lines
}

// Forget drops problems from the store at path.
func Forget(path string, problems []paramstore.Problem) error {
	store, err := paramstore.Open(path, paramstore.Options{})
	if err != nil {
		return err
	}
	var keys []parammap.Key
	for _, p := range problems {
		keys = append(keys, p.Key)
	}
	return errors.Join(store.Forget(keys...), store.Close())
}

// Tally is how much some problems hold.
type Tally struct {
	Problems int `json:"problems"`
	Trials   int `json:"trials"`
	Winners  int `json:"winners"`

	// Of the winners:
	Stale       int `json:"-"`
	Provisional int `json:"-"`
}

// Count adds up the problems.
func Count(problems []paramstore.Problem) Tally {
	tally := Tally{Problems: len(problems)}
	for _, p := range problems {
		tally.Trials += p.Trials
		if p.Winner != nil {
			tally.Winners++
		}
		if p.Stale() {
			tally.Stale++
		}
		if p.Winner != nil && p.Winner.Provisional() {
			tally.Provisional++
		}
	}
	return tally
}
