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

// chooseWinner gives the record the best of some winners that no later trial found to fail. The choice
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
		if !failed && !slices.ContainsFunc(r.Reserves, w.sameTiming) {
			r.Reserves = append(r.Reserves, w)
		}
	}
	var usable []*Winner
	for _, w := range r.Reserves {
		wrong, err := t.wrongWithLatestBuild(*r, w)
		if err != nil {
			return err
		}
		if !wrong {
			usable = append(usable, w)
		}
	}
	r.Winner = bestWinner(usable, r.Build)
	r.Reserves = slices.DeleteFunc(r.Reserves, func(w *Winner) bool { return w == r.Winner })
	return nil
}

// bestWinner takes winners with the latest first, and returns nil for none.
func bestWinner(winners []*Winner, latest Build) *Winner {
	if len(winners) == 0 {
		return nil
	}
	winners = prefer(winners, func(w *Winner) bool { return !w.Unchecked() })
	winners = prefer(winners, func(w *Winner) bool { return w.Build == latest })
	// Times of different builds say nothing of each other.
	build := winners[0].Build
	winners = prefer(winners, func(w *Winner) bool { return w.Build == build })
	fastest := slices.MinFunc(winners, func(a, b *Winner) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	winners = prefer(winners, func(w *Winner) bool { return !w.ClearlySlower(fastest.TimeUS, fastest.Noise) })
	return prefer(winners, func(w *Winner) bool { return !w.Busy })[0]
}

// prefer returns the winners that pass a test, or all of them if none does.
func prefer(winners []*Winner, good func(*Winner) bool) []*Winner {
	if !slices.ContainsFunc(winners, good) {
		return winners
	}
	return slices.DeleteFunc(slices.Clone(winners), func(w *Winner) bool { return !good(w) })
}

// ClearlySlower reports whether the winner is slower than a time from another run, by more than
// that time's noise and the difference between two cards of one kind.
func (w Winner) ClearlySlower(us, noise float64) bool {
	const betweenCards = 0.03
	return w.TimeUS > us*(1+noise+betweenCards)
}

// WinnerOf returns the best winner whose source passes a test, or else Winner. A merge cannot know
// which source is the kernel's present one, so that one's winner may be in reserve.
func (p Problem) WinnerOf(isCurrent func(source string) bool) *Winner {
	current := slices.DeleteFunc(slices.Clone(p.Reserves), func(w *Winner) bool { return !isCurrent(w.Build.Source) })
	if len(current) == 0 || p.Winner != nil && isCurrent(p.Winner.Build.Source) {
		return p.Winner
	}
	return bestWinner(current, p.Build)
}

// sameTiming reports whether two winners are copies of one, such as a store's and its map's.
func (w *Winner) sameTiming(other *Winner) bool {
	return w.Build == other.Build && w.At.Equal(other.At) && w.Config.String() == other.Config.String()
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

// compareWinners is a total order, in which the later winner is the greater.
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
