package paramstore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// candidates returns the record's winner, and those that would take its place.
func (r record) candidates() []*Winner {
	if r.Winner == nil {
		return r.Reserves
	}
	return append([]*Winner{r.Winner}, r.Reserves...)
}

// chooseWinner gives the record the latest of some winners that no later trial found to fail. The choice
// depends only on the candidates and the stored trials, so it comes out the same in any order of merging.
func (t *txn) chooseWinner(r *record, candidates []*Winner) error {
	candidates = slices.Clone(candidates)
	slices.SortFunc(candidates, func(a, b *Winner) int { return compareWinners(b, a) })
	r.Winner = nil
	r.Reserves = nil
	for _, w := range candidates {
		failed, err := t.failedLater(*r, w)
		if err != nil {
			return err
		}
		if !failed && !slices.ContainsFunc(r.Reserves, w.sameConfigAndBuild) {
			r.Reserves = append(r.Reserves, w)
		}
	}
	for _, w := range r.Reserves {
		wrong, err := t.wrongWithLatestBuild(*r, w)
		if err != nil {
			return err
		}
		// A provisional winner has no date, so it sorts last. It is still newer than a stale one.
		replacesStale := r.Stale() && w.Provisional() && w.Build == r.Build
		if !wrong && (r.Winner == nil || replacesStale) {
			r.Winner = w
		}
	}
	r.Reserves = slices.DeleteFunc(r.Reserves, func(w *Winner) bool { return w == r.Winner })
	return nil
}

func (w *Winner) sameConfigAndBuild(other *Winner) bool {
	return w.Build == other.Build && w.Config.String() == other.Config.String()
}

// failedLater reports whether the winner's config has failed since, with the winner's own build.
func (t *txn) failedLater(r record, w *Winner) (bool, error) {
	data, err := getTrial(t.trialsOf(r.Key, w.Build), w.Config)
	if data == nil {
		return false, err
	}
	return decodeTime(data[failedAt:]).After(w.At), nil
}

// wrongWithLatestBuild reports whether a stale winner's config has since given a wrong answer, crashed or
// written where it must not. That may be the fault of an edit which is then undone, so such a winner stays in reserve.
func (t *txn) wrongWithLatestBuild(r record, w *Winner) (bool, error) {
	data, err := getTrial(t.trialsOf(r.Key, r.Build), w.Config)
	if data == nil {
		return false, err
	}
	failure, _, _ := bytes.Cut(data[textAt:], []byte{0})
	wrong := Failure(failure) == plan.FailWrong || Failure(failure) == plan.FailRuntime
	return wrong && decodeTime(data[failedAt:]).After(w.At), nil
}

// compareWinners is a total order, in which the greater winner stays.
func compareWinners(a, b *Winner) int {
	textA, _ := json.Marshal(a) // both were read from JSON
	textB, _ := json.Marshal(b)
	return cmp.Or(
		a.At.Compare(b.At),
		cmp.Compare(b.Config.String(), a.Config.String()),
		cmp.Compare(a.Card, b.Card), // a map's copy of a winner has no card, and so gives way to the store's
		bytes.Compare(textA, textB),
	)
}
