package paramstore

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func merged(t testing.TB, sources ...string) *Store {
	t.Helper()
	path := filepath.Join(t.TempDir(), "merged.db")
	must(t, Merge(path, sources...))
	s, err := Open(path, Options{ReadOnly: true})
	must(t, err)
	return s
}

var builds = []Build{testBuild, {Source: "source-2", NVRTC: "12.9"}}

// everything returns all that a store holds.
func everything(t testing.TB, s *Store) (all []any) {
	for _, p := range problemsOf(t, s) {
		all = append(all, p)
		for _, p.Build = range builds {
			all = append(all, trialsOf(t, s, p))
		}
	}
	return all
}

// randomStore draws from few values, so that stores often disagree and often tie.
func randomStore(t testing.TB, rng *rand.Rand) *Store {
	var updates []Update
	for range 8 {
		u := Update{Problem: problem(1 + rng.IntN(3))}
		u.Problem.Build = builds[rng.IntN(2)]
		u.Problem.Count = rng.Int64N(3)
		u.Problem.Uses = []Use{{Model: Model{Name: "llama"}, Layer: "qkv", Count: u.Problem.Count}}
		for range rng.IntN(4) {
			tried := trial(rng.IntN(5), float64(1+rng.IntN(3)))
			tried.At = epoch.Add(time.Duration(rng.IntN(2)))
			u.Trials = append(u.Trials, tried)
		}
		if rng.IntN(2) == 0 {
			u.Winner = winner(rng.IntN(3), rng.IntN(2))
			u.Winner.Build = u.Problem.Build
		}
		updates = append(updates, u)
	}
	return newStore(t, updates...)
}

func mapOf(t testing.TB, s *Store) string {
	var text bytes.Buffer
	must(t, NewMap(problemsOf(t, s)).Write(&text))
	return fileWith(t, text.Bytes())
}

func TestMergeIgnoresOrderAndRepeatsAndLosesNoTrial(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		stores := []*Store{randomStore(t, rng), randomStore(t, rng), randomStore(t, rng)}
		a, b, c := stores[0].path, stores[1].path, stores[2].path
		mapA := mapOf(t, stores[0])
		mapD := mapOf(t, randomStore(t, rng))
		before := contents(t, a)
		all := merged(t, a, b, c, mapA, mapD)
		want := everything(t, all)
		equal(t, want, everything(t, merged(t, mapD, mapA, c, b, a, b)))
		equal(t, want, everything(t, merged(t, merged(t, c, mapD).path, merged(t, b, a).path)))
		must(t, Merge(all.path, b, all.path, mapA))
		equal(t, want, everything(t, all))
		equal(t, true, bytes.Equal(before, contents(t, a)))

		for _, p := range problemsOf(t, all) {
			for _, p.Build = range builds {
				configs := map[string]bool{}
				for _, s := range stores {
					for _, tried := range trialsOf(t, s, p) {
						configs[tried.Config.String()] = true
					}
				}
				equal(t, len(configs), len(trialsOf(t, all, p)))
			}
		}
	}
}

func TestMergeKeepsTheWinnerRetimedLast(t *testing.T) {
	with := func(w *Winner) string { return newStore(t, Update{Problem: problem(1), Winner: w}).path }
	slow := winner(2, 9)
	slow.TimeUS = 1.02
	equal(t, slow, problemsOf(t, merged(t, with(slow), with(winner(1, 0)), with(nil)))[0].Winner)
	equal(t, winner(1, 9), problemsOf(t, merged(t, with(winner(1, 9)), with(slow)))[0].Winner)
}

func TestMergeNamesABadSourceAndChangesNothing(t *testing.T) {
	whole := contents(t, "testdata/v1.db")
	for name, data := range map[string][]byte{
		"truncated store": whole[:len(whole)/2],
		"garbled problem": bytes.ReplaceAll(whole, []byte(`"winner":{`), []byte(`"winner":[`)),
		"garbled trial":   bytes.ReplaceAll(whole, []byte("compile\x00\x00"), []byte("compile!!")),
		"truncated map":   contents(t, "testdata/v1.json")[:500],
		"newer map":       []byte(`{"version": 2, "entries": 0}`),
		"text":            []byte("hello\n"),
		"empty":           nil,
	} {
		t.Run(name, func(t *testing.T) {
			bad := fileWith(t, data)
			target := fileWith(t, contents(t, newStore(t, Update{Problem: problem(1)}).path))
			before := contents(t, target)
			absent := filepath.Join(t.TempDir(), "new.db")
			for _, path := range []string{target, absent} {
				if err := Merge(path, "testdata/v1.db", bad); err == nil || !strings.HasPrefix(err.Error(), bad+": ") {
					t.Errorf("got %v", err)
				}
			}
			equal(t, true, bytes.Equal(before, contents(t, target)))
			if _, err := os.Stat(absent); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a failed merge left a store: %v", err)
			}
		})
	}
}
