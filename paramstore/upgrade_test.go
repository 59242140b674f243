package paramstore

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func versionOf(t *testing.T, path string) (version int) {
	must(t, transact(path, reading, func(tx *txn) error {
		version = tx.version
		return tx.verify(true)
	}))
	return version
}

func TestVersion1GainsChecksumsWhenFirstWritten(t *testing.T) {
	original := contents(t, "testdata/v1.db")
	path := fileWith(t, original)
	problems, trials, err := readAll(path)
	must(t, err)
	s, err := Open(path, Options{})
	must(t, err)
	defer s.Close()
	equal(t, true, bytes.Equal(original, contents(t, path)))

	must(t, s.Commit())
	equal(t, 2, versionOf(t, path))
	gotProblems, gotTrials, err := readAll(path)
	must(t, err)
	equal(t, problems, gotProblems)
	equal(t, trials, gotTrials)

	changed := bytes.ReplaceAll(contents(t, path), []byte(`"tile":32`), []byte(`"tile":33`))
	if _, _, err := readAll(fileWith(t, changed)); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a changed winner gave %v", err)
	}
}

func TestAKillOrAFullDiskDuringTheUpgradeLosesNothing(t *testing.T) {
	original := contents(t, "testdata/v1.db")
	problems, trials, err := readAll("testdata/v1.db")
	must(t, err)
	check := func(path string) {
		gotProblems, gotTrials, err := readAll(path)
		must(t, err)
		added := len(gotProblems) - len(problems) // the child's own problem sorts first
		equal(t, problems, gotProblems[added:])
		equal(t, trials, gotTrials[added:])
		equal(t, 1+added, versionOf(t, path))
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		path := fileWith(t, original)
		runFiller(t, path, "", time.Duration(rng.IntN(5000))*time.Microsecond)
		check(path)
	}
	path := fileWith(t, original)
	runFiller(t, path, "20000", time.Minute)
	check(path)
	equal(t, 1, versionOf(t, path))
}

func TestVersion2StoreOpens(t *testing.T) {
	wantProblems, wantTrials, err := readAll("testdata/v1.db")
	must(t, err)
	problems, trials, err := readAll("testdata/v2.db")
	must(t, err)
	equal(t, wantProblems, problems)
	equal(t, wantTrials, trials)
}
