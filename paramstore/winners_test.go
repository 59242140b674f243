package paramstore

import (
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// tried is a trial of the config tile=1.
func tried(second int, failure Failure) Trial {
	t := trial(1, 1)
	t.Failure = failure
	t.At = epoch.Add(time.Duration(second) * time.Second)
	return t
}

func orders(paths []string) [][]string {
	if len(paths) == 0 {
		return [][]string{nil}
	}
	var all [][]string
	for i, first := range paths {
		for _, rest := range orders(slices.Delete(slices.Clone(paths), i, i+1)) {
			all = append(all, append([]string{first}, rest...))
		}
	}
	return all
}

// checkMergedWinner merges the sources in every order: all at once, and one at a time.
func checkMergedWinner(t *testing.T, want *Winner, sources ...string) {
	t.Helper()
	for _, order := range orders(sources) {
		equal(t, want, problemsOf(t, merged(t, order...))[0].Winner)
		path := filepath.Join(t.TempDir(), "stepwise.db")
		for _, source := range order {
			must(t, Merge(path, source))
		}
		equal(t, want, problemsOf(t, merged(t, path))[0].Winner)
	}
}

func TestMergeNeverBringsBackAWrongWinner(t *testing.T) {
	p := problem(1)
	won := Update{Problem: p, Trials: []Trial{tried(4, "")}, Winner: winner(1, 5)}
	foundWrong := Update{Problem: p, Trials: []Trial{tried(6, "correctness")}}
	before := newStore(t, won)
	after := newStore(t, won, foundWrong).path
	elsewhere := newStore(t, foundWrong).path
	earlierWinner := newStore(t, Update{Problem: p, Winner: winner(2, 0)}).path
	luckyLater := newStore(t, Update{Problem: p, Trials: []Trial{tried(7, "")}}).path
	wonAgain := newStore(t, Update{Problem: p, Winner: winner(1, 9)}).path
	slowClock := newStore(t, won, Update{Problem: p, Trials: []Trial{tried(1, "correctness")}}).path

	checkMergedWinner(t, nil, before.path, after)
	checkMergedWinner(t, nil, mapOf(t, before), after)
	checkMergedWinner(t, nil, before.path, slowClock)
	checkMergedWinner(t, nil, before.path, elsewhere, luckyLater)
	checkMergedWinner(t, winner(2, 0), mapOf(t, before), elsewhere, earlierWinner)
	checkMergedWinner(t, winner(1, 9), before.path, after, wonAgain)
}

func TestAStaleWinnerIsWithheldWhileTheLatestBuildFindsItWrong(t *testing.T) {
	edited := problem(1)
	edited.Build.Source = "edited"
	won := Update{Problem: problem(1), Winner: winner(1, 5)}
	before := newStore(t, won).path
	for _, failure := range []Failure{"correctness", "runtime"} {
		s := newStore(t, won, Update{Problem: edited, Trials: []Trial{tried(6, failure)}})
		equal(t, (*Winner)(nil), problemsOf(t, s)[0].Winner)
		checkMergedWinner(t, nil, before, s.path)

		must(t, s.Commit(Update{Problem: problem(1)}))
		equal(t, winner(1, 5), problemsOf(t, s)[0].Winner)
	}

	// A source that does not compile says nothing about the config.
	s := newStore(t, won, Update{Problem: edited, Trials: []Trial{tried(6, "compile")}})
	equal(t, winner(1, 5), problemsOf(t, s)[0].Winner)
}

func TestAProvisionalWinnerStaysSoThroughMapsAndMerges(t *testing.T) {
	provisional := &Winner{Config: trial(1, 0).Config, Build: testBuild, TimeUS: 1, Checked: true}
	earlier := Update{Problem: problem(1), Winner: winner(3, 0)}
	earlier.Problem.Build.Source = "earlier"
	earlier.Winner.Build.Source = "earlier"
	stale := newStore(t, earlier).path
	s := newStore(t, Update{Problem: problem(1), Winner: provisional})
	equal(t, true, NewMap(problemsOf(t, s)).Entries[0].Provisional)

	checkMergedWinner(t, provisional, mapOf(t, s))
	checkMergedWinner(t, provisional, s.path, stale)
	checkMergedWinner(t, winner(2, 0), s.path, newStore(t, Update{Problem: problem(1), Winner: winner(2, 0)}).path)
	checkMergedWinner(t, nil, s.path, newStore(t, Update{Problem: problem(1), Trials: []Trial{tried(1, "correctness")}}).path)
}

func TestALaterWinnerThatIsSlowerBusyOrStaleDisplacesNothing(t *testing.T) {
	later := func(change func(*Update)) *Store {
		u := Update{Problem: problem(1), Winner: winner(2, 9)}
		change(&u)
		return newStore(t, u)
	}
	good := newStore(t, Update{Problem: problem(1), Winner: winner(1, 0)}).path
	slower := later(func(u *Update) { u.Winner.TimeUS = 10 }).path
	busy := later(func(u *Update) { u.Winner.Busy = true }).path
	sameButSlower := later(func(u *Update) { u.Winner.Config, u.Winner.TimeUS = winner(1, 0).Config, 20 }).path
	stale := later(func(u *Update) { u.Winner.Build.Source = "earlier" })
	checkMergedWinner(t, winner(1, 0), good, slower, busy, sameButSlower)
	checkMergedWinner(t, winner(1, 0), good, stale.path, mapOf(t, stale))

	// Only the kernel itself can show that the store which was tuned last had the older source.
	behind := later(func(u *Update) { u.Problem.Build.Source, u.Winner.Build.Source = "earlier", "earlier" }).path
	p := problemsOf(t, merged(t, good, behind))[0]
	equal(t, winner(1, 0), p.WinnerOf(func(source string) bool { return source == testBuild.Source }))
}
