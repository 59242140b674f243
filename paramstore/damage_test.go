package paramstore

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// usedStore has branch pages, buckets large and small, and freed pages that hold older winners.
func usedStore(t *testing.T) *Store {
	s := newStore(t)
	for round := range 3 {
		var updates []Update
		for m := 1; m <= 12; m++ {
			u := Update{Problem: problem(m), Winner: winner(round, round)}
			for i := range 1 + 30/(m*m) {
				u.Trials = append(u.Trials, trial(100*round+i, float64(m+i)))
			}
			updates = append(updates, u)
		}
		must(t, s.Commit(updates...))
	}
	must(t, s.Forget(problem(2).Key))
	return s
}

// readAll returns all that an export could take from a store.
func readAll(path string) (problems []Problem, trials [][]Trial, err error) {
	s, err := Open(path, Options{ReadOnly: true})
	if err != nil {
		return nil, nil, err
	}
	problems, err = s.Problems()
	if err != nil {
		return nil, nil, err
	}
	for _, p := range problems {
		list, err := s.Trials(p.Key, p.Build)
		if err != nil {
			return problems, nil, err
		}
		trials = append(trials, list)
	}
	return problems, trials, nil
}

// randomBit favours the starts of pages, where their structure is, and otherwise bytes that are in use.
func randomBit(rng *rand.Rand, data []byte) (at int, mask byte) {
	pageSize := os.Getpagesize()
	at = rng.IntN(len(data)/pageSize)*pageSize + rng.IntN(96)
	if rng.IntN(2) == 0 {
		at = rng.IntN(len(data))
		for data[at] == 0 {
			at = rng.IntN(len(data))
		}
	}
	return at, 1 << rng.IntN(8)
}

func TestAFlippedBitIsHarmlessOrRefused(t *testing.T) {
	original := usedStore(t)
	wantProblems, wantTrials, err := readAll(original.path)
	must(t, err)
	whole := contents(t, original.path)
	rng := rand.New(rand.NewPCG(1, 2))
	folder := t.TempDir()
	refused := 0
	for i := range 250 {
		data := bytes.Clone(whole)
		at, mask := randomBit(rng, data)
		data[at] ^= mask
		path := filepath.Join(folder, fmt.Sprint(i))
		must(t, os.WriteFile(path, data, 0o666))

		problems, trials, err := readAll(path)
		changed := problems != nil && !cmp.Equal(wantProblems, problems, sameValues)
		if changed || err == nil && (problems == nil || !cmp.Equal(wantTrials, trials)) {
			t.Fatalf("bit %#x of byte %d changed what was read", mask, at)
		}
		if err == nil {
			checkWritable(t, path, len(wantProblems))
			continue
		}
		refused++
		if !input.IsMistake(err) {
			t.Fatalf("bit %#x of byte %d: %v", mask, at, err)
		}
		checkSalvage(t, path, wantProblems)
	}
	if refused < 50 {
		t.Errorf("only %d flips were refused, so most missed what is in use", refused)
	}
}

// checkWritable finds damage that would only show once a write had made it worse.
func checkWritable(t *testing.T, path string, problems int) {
	s, err := Open(path, Options{})
	must(t, err)
	must(t, errors.Join(s.Commit(Update{Problem: problem(99), Trials: []Trial{trial(1, 1)}}), s.Close()))
	got, _, err := readAll(path)
	must(t, err)
	equal(t, problems+1, len(got))
}

// checkSalvage allows winners to be lost, or to be an earlier commit's, but never to change.
func checkSalvage(t *testing.T, path string, want []Problem) {
	losses, err := Salvage(path+".salvaged", path)
	if err != nil {
		if !input.IsMistake(err) {
			t.Fatal(err)
		}
		return // the root of the store is gone
	}
	got, _, err := readAll(path + ".salvaged")
	must(t, err)
	winners := Winners(got)
	for _, p := range winners {
		if p.Winner.Config.String() != fmt.Sprint("tile=", p.Winner.At.Second()) {
			t.Fatalf("%s has the winner %+v", p.Key, p.Winner)
		}
	}
	if len(winners) != len(want) && len(losses) == 0 {
		t.Fatalf("%d winners of %d were salvaged, and no loss was told", len(winners), len(want))
	}
}

func TestDamageNamesTheProblemAndTheRestIsSalvaged(t *testing.T) {
	var updates []Update
	for m := 1; m <= 3; m++ {
		updates = append(updates, Update{Problem: problem(m), Trials: []Trial{trial(70+m, 1), trial(5, 2)}, Winner: winner(80+m, 0)})
	}
	whole := contents(t, newStore(t, updates...).path)
	for _, c := range []struct {
		text, damaged, names string
		winners, trials      int
	}{
		{text: `"tile":82`, damaged: `"tile":83`, names: "the record of toy m=2 on Test GPU", winners: 2, trials: 6},
		{text: `[72]`, damaged: `[73]`, names: "a trial of toy m=2 on Test GPU", winners: 3, trials: 5},
		{text: `"multiple_of":1`, damaged: `"multiple_of":3`, names: "a kernel's rules", winners: 3, trials: 6},
	} {
		path := fileWith(t, bytes.ReplaceAll(whole, []byte(c.text), []byte(c.damaged)))
		_, _, readErr := readAll(path)
		_, writeErr := Open(path, Options{})
		for _, err := range []error{readErr, writeErr, Merge(path+".merged", path)} {
			if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), c.names) || !strings.Contains(err.Error(), "--salvage") {
				t.Errorf("%s: got %v", c.names, err)
			}
		}
		losses, err := Salvage(path+".salvaged", path)
		must(t, err)
		problems, trials, err := readAll(path + ".salvaged")
		must(t, err)
		equal(t, []int{3, c.winners, c.trials}, []int{len(problems), len(Winners(problems)), len(slices.Concat(trials...))})
		equal(t, true, strings.Contains(losses[0], c.names))
	}
}

func TestSalvageOfSoundSourcesIsAMerge(t *testing.T) {
	sources := []string{usedStore(t).path, "testdata/v1.db", "testdata/v1.json"}
	path := filepath.Join(t.TempDir(), "salvaged.db")
	losses, err := Salvage(path, sources...)
	must(t, err)
	s, err := Open(path, Options{ReadOnly: true})
	must(t, err)
	equal(t, everything(t, merged(t, sources...)), everything(t, s))
	equal(t, 0, len(losses))
}

// Splits, merges and deletions must all leave pages that the check takes to be sound.
func TestAMuchChangedStoreIsSound(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	s := newStore(t)
	for range 25 {
		var updates []Update
		for range 20 {
			u := Update{Problem: problem(1 + rng.IntN(150))}
			for range rng.IntN(40) {
				failed := Trial{Config: trial(rng.IntN(1000), 0).Config, Failure: "compile", Detail: strings.Repeat("x", 1<<rng.IntN(14))}
				u.Trials = append(u.Trials, failed)
			}
			updates = append(updates, u)
		}
		must(t, s.Commit(updates...))
		first := rng.IntN(150)
		must(t, s.Forget(problem(first).Key, problem(first+1).Key, problem(first+2).Key, problem(first+3).Key))
		must(t, s.view(func(tx *txn) error { return tx.verify(true) }))
	}
}
