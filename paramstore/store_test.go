package paramstore

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

var (
	testGPU   = parammap.GPU{Name: "Test GPU", Arch: 90, SMs: 4, MaxShared: 1024}
	testBuild = Build{Source: "source-1", NVRTC: "12.9"}
	epoch     = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	testRules = &rules.Rules{
		Dimensions: []rules.Dimension{{Name: "m", Max: 1 << 20, MultipleOf: 1}},
		Parameters: []rules.Parameter{{Name: "tile", Values: rules.List{int64(1), int64(2)}, Default: expr.Const(int64(1))}},
	}
	sameValues = cmp.Options{
		cmpopts.EquateNaNs(),
		cmp.Comparer(func(a, b *expr.Expr) bool { return fmt.Sprint(a) == fmt.Sprint(b) }),
	}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, sameValues); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func newStore(t testing.TB, updates ...Update) *Store {
	t.Helper()
	s, err := Open(filepath.Join(t.TempDir(), "tuna.db"), Options{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	must(t, s.Commit(updates...))
	return s
}

func problem(m int) Problem {
	values := rules.Values{"m": int64(m)}
	key := parammap.NewKey(testGPU, "toy", values, false)
	return Problem{Key: key, GPU: testGPU, Values: values, Name: "layer", Count: 2, Rules: testRules, Build: testBuild}
}

func trial(tile int, us float64) Trial {
	return Trial{Config: rules.Values{"tile": int64(tile)}, TimeUS: us, Card: "GPU-test", At: epoch}
}

func winner(tile, second int) *Winner {
	at := epoch.Add(time.Duration(second) * time.Second)
	return &Winner{Config: rules.Values{"tile": int64(tile)}, Build: testBuild, TimeUS: 1, Card: "GPU-test", At: at}
}

func problemsOf(t testing.TB, s *Store) []Problem {
	t.Helper()
	problems, err := s.Problems()
	must(t, err)
	return problems
}

func trialsOf(t testing.TB, s *Store, p Problem) []Trial {
	t.Helper()
	trials, err := s.Trials(p.Key, p.Build)
	must(t, err)
	return trials
}

func TestTrialsComeBackAsStored(t *testing.T) {
	p := problem(1)
	p.Key.GPU = "a \"card\"\x00/é"
	everyType := rules.Values{"block size": 0.5, "on": true, "text": "1", "list": []any{int64(1), "a, b"}, "big": int64(1<<62 + 1)}
	want := []Trial{
		trial(9, 3), trial(10, 2),
		{Config: everyType, TimeUS: 5, Busy: true},
		{Config: rules.Values{}, Failure: "correctness", Detail: "two\x00\nlines", RelError: math.NaN(), TimeUS: math.Inf(1)},
		trial(1, 4),
	}
	s := newStore(t, Update{Problem: p, Trials: want[:3]})
	must(t, s.Commit(Update{Problem: p, Trials: want[3:], Winner: winner(10, 0)}))
	equal(t, want, trialsOf(t, s, p))
	got := problemsOf(t, s)
	p.Trials = 5
	p.Failed = 1
	p.Best = &want[1]
	p.Winner = winner(10, 0)
	p.Updated = got[0].Updated
	equal(t, []Problem{p}, got)
}

func TestTrialIsReplacedInPlace(t *testing.T) {
	p := problem(1)
	failed := Trial{Config: trial(3, 0).Config, Failure: "timeout"}
	s := newStore(t, Update{Problem: p, Trials: []Trial{failed, trial(2, 1), trial(1, 5)}})
	must(t, s.Commit(Update{Problem: p, Trials: []Trial{trial(2, 9), trial(3, 7)}}))
	equal(t, []Trial{trial(3, 7), trial(2, 9), trial(1, 5)}, trialsOf(t, s, p))
	got := problemsOf(t, s)[0]
	equal(t, []any{3, 0, trial(1, 5)}, []any{got.Trials, got.Failed, *got.Best})
}

func TestNewBuildKeepsAStaleWinnerAndOldTrials(t *testing.T) {
	old, next := problem(1), problem(1)
	next.Build.NVRTC = "13.0"
	s := newStore(t, Update{Problem: old, Trials: []Trial{trial(1, 1)}, Winner: winner(1, 0)}, Update{Problem: next})
	if got := problemsOf(t, s)[0]; !got.Stale() || got.Trials != 0 || got.Best != nil || len(trialsOf(t, s, next)) != 0 {
		t.Fatalf("with a new build: %+v", got)
	}
	must(t, s.Commit(Update{Problem: old}))
	if got := problemsOf(t, s)[0]; got.Stale() || got.Trials != 1 {
		t.Fatalf("back at the old build: %+v", got)
	}
}

func TestProblemsAreSortedApartAndShareRules(t *testing.T) {
	replayed := problem(2)
	replayed.Key.Replayed = true
	s := newStore(t, Update{Problem: problem(16)}, Update{Problem: replayed, Trials: []Trial{trial(1, 1)}})
	must(t, s.Commit(Update{Problem: problem(2)}))
	got := problemsOf(t, s)
	equal(t, []parammap.Key{problem(2).Key, replayed.Key, problem(16).Key}, []parammap.Key{got[0].Key, got[1].Key, got[2].Key})
	equal(t, 0, len(trialsOf(t, s, problem(2))))
	must(t, s.view(func(tx *txn) error {
		equal(t, 1, tx.bucket(rulesBucket).bolt.Stats().KeyN)
		return nil
	}))
}

func TestCommitIsAllOrNothing(t *testing.T) {
	s := newStore(t)
	unstorable := Trial{Config: rules.Values{"x": math.NaN()}}
	if s.Commit(Update{Problem: problem(1)}, Update{Problem: problem(2), Trials: []Trial{unstorable}}) == nil {
		t.Fatal("a config that cannot be stored was accepted")
	}
	equal(t, 0, len(problemsOf(t, s)))
}

func TestUnknownFiguresAreStoredAsZero(t *testing.T) {
	w := winner(1, 0)
	w.Noise = math.NaN()
	w.DefaultUS = math.Inf(1)
	equal(t, winner(1, 0), problemsOf(t, newStore(t, Update{Problem: problem(1), Winner: w}))[0].Winner)
}

func TestForget(t *testing.T) {
	trials := []Trial{trial(1, 1)}
	s := newStore(t, Update{Problem: problem(1), Trials: trials, Winner: winner(1, 0)}, Update{Problem: problem(2), Trials: trials})
	must(t, s.Forget(problem(1).Key, problem(3).Key))
	equal(t, []int{1, 0, 1}, []int{len(problemsOf(t, s)), len(trialsOf(t, s, problem(1))), len(trialsOf(t, s, problem(2)))})
}

func TestReadersWorkBesideWriters(t *testing.T) {
	s := newStore(t)
	reader, err := Open(s.path, Options{ReadOnly: true})
	must(t, err)
	var group errgroup.Group
	for i := range 20 {
		group.Go(func() error { return s.Commit(Update{Problem: problem(1), Trials: []Trial{trial(i, 1)}}) })
		group.Go(func() error { _, err := reader.Problems(); return err })
	}
	must(t, group.Wait())
	equal(t, 20, problemsOf(t, reader)[0].Trials)
	if reader.Commit() == nil {
		t.Fatal("a reader could write")
	}
}

func TestWinnerThatFailsIsDropped(t *testing.T) {
	p := problem(1)
	otherFails := Trial{Config: trial(2, 0).Config, Failure: "runtime"}
	s := newStore(t, Update{Problem: p, Winner: winner(1, 0)}, Update{Problem: p, Trials: []Trial{otherFails, trial(1, 3)}})
	equal(t, winner(1, 0), problemsOf(t, s)[0].Winner)
	must(t, s.Commit(Update{Problem: p, Trials: []Trial{{Config: trial(1, 0).Config, Failure: "correctness"}}}))
	equal(t, (*Winner)(nil), problemsOf(t, s)[0].Winner)
}
