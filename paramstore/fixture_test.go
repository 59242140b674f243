package paramstore

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func fileWith(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "given")
	must(t, os.WriteFile(path, data, 0o666))
	return path
}

func TestVersion1StoreOpensAndTakesNewTrials(t *testing.T) {
	s, err := Open(fileWith(t, contents(t, "testdata/v1.db")), Options{})
	must(t, err)
	defer s.Close()
	problems := problemsOf(t, s)
	want, err := parammap.Read("testdata/v1.json")
	must(t, err)
	equal(t, want, NewMap(problems))

	p := problems[0]
	stored := []Trial{
		{Config: rules.Values{"tile": int64(8), "mode": "plain"}, TimeUS: 2000, Card: "GPU-test", At: epoch},
		{Config: rules.Values{"tile": int64(16), "mode": "split"}, TimeUS: 1000, RelError: 0.0001, Card: "GPU-test", At: epoch},
		{Config: rules.Values{"tile": int64(8), "mode": "split"}, Failure: "compile", Detail: "a made-up error", At: epoch},
	}
	must(t, s.Commit(Update{Problem: p, Trials: []Trial{trial(1, 1), stored[0]}}))
	equal(t, append(stored, trial(1, 1)), trialsOf(t, s, p))
}

func TestVersion1MapSurvivesAStore(t *testing.T) {
	m, err := parammap.Read("testdata/v1.json")
	must(t, err)
	var want, got bytes.Buffer
	must(t, m.Write(&want))
	must(t, NewMap(problemsOf(t, merged(t, "testdata/v1.json"))).Write(&got))
	equal(t, want.String(), got.String())
}

func TestMapTakesTheRulesOfTheLatestMeasuredTune(t *testing.T) {
	var updates []Update
	for m := 1; m <= 4; m++ {
		updates = append(updates, Update{Problem: problem(m), Winner: winner(1, 0)})
		updates[m-1].Problem.Layout = int64(m)
	}
	updates[2].Problem.Key.Replayed = true
	updates[3].Winner.Build.Source = "earlier"
	s := newStore(t)
	for _, u := range updates {
		must(t, s.Commit(u))
	}
	equal(t, int64(2), NewMap(problemsOf(t, s)).Kernels["toy"].Layout)
}
