package paramstore

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func TestMain(m *testing.M) {
	if path := os.Getenv("STORE_TO_FILL"); path != "" {
		fmt.Fprintln(os.Stderr, fill(path, os.Getenv("FILE_LIMIT")))
		return
	}
	m.Run()
}

// fill commits trials until it is killed or fails, and prints how many are stored after each.
func fill(path, limit string) error {
	if size, err := strconv.ParseUint(limit, 10, 64); err == nil {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: size}); err != nil {
			return err
		}
	}
	fmt.Println(0)
	s, err := Open(path, Options{})
	if err != nil {
		return err
	}
	stored, err := s.Trials(problem(1).Key, testBuild)
	for n := len(stored); err == nil; n++ {
		t := trial(n, 1)
		t.Detail = strings.Repeat("x", 500)
		err = s.Commit(Update{Problem: problem(1), Trials: []Trial{t}})
		if err == nil {
			fmt.Println(n + 1)
		}
	}
	return err
}

// runFiller returns the trials that a child said it had stored, and its error.
func runFiller(t *testing.T, path, limit string, killAfter time.Duration) (stored int, failure string) {
	var stderr strings.Builder
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "STORE_TO_FILL="+path, "FILE_LIMIT="+limit)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	defer time.AfterFunc(killAfter, func() { _ = cmd.Process.Kill() }).Stop()
	for lines.Scan() {
		stored, _ = strconv.Atoi(lines.Text())
	}
	_ = cmd.Wait()
	return stored, stderr.String()
}

// soundTrials checks every page of the store, and returns its count of trials.
func soundTrials(t *testing.T, path string) int {
	s, err := Open(path, Options{})
	must(t, err)
	defer s.Close()
	must(t, s.view(func(tx *txn) error { return <-tx.bolt.Check() }))
	count := len(trialsOf(t, s, problem(1)))
	for _, p := range problemsOf(t, s) {
		equal(t, count, p.Trials)
	}
	return count
}

func TestKillsLoseNoTrial(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	folder := t.TempDir()
	for i := range 200 {
		path := filepath.Join(folder, strconv.Itoa(i/2)) // every other child has to create its store
		said, failure := runFiller(t, path, "", time.Duration(rng.IntN(5000))*time.Microsecond)
		if stored := soundTrials(t, path); stored < said || failure != "" {
			t.Fatalf("kill %d: %d trials of %d remain; %s", i, stored, said, failure)
		}
	}
}

func TestFullDisk(t *testing.T) {
	for _, limit := range []string{"5000", "60000"} { // while creating, and while committing
		path := filepath.Join(t.TempDir(), "tuna.db")
		said, failure := runFiller(t, path, limit, time.Minute)
		if !strings.HasPrefix(failure, path+": ") || !strings.Contains(failure, "file too large") {
			t.Errorf("the error is %q", failure)
		}
		equal(t, said, soundTrials(t, path))
	}
}

func edited(t *testing.T, edit func(*bolt.Tx) error) []byte {
	path := fileWith(t, contents(t, "testdata/v1.db"))
	db, err := bolt.Open(path, 0, nil)
	must(t, err)
	must(t, errors.Join(db.Update(edit), db.Close()))
	return contents(t, path)
}

func TestOpenRefusesBadFilesAndLeavesThemAlone(t *testing.T) {
	whole := contents(t, "testdata/v1.db")
	type file struct {
		data []byte
		want error
	}
	dropMeta := func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(metaBucket)) }
	raiseVersion := func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(metaBucket)).Put(versionKey, fmt.Append(nil, Version+1))
	}
	files := map[string]file{
		"text":      {data: []byte("name: llama\n"), want: ErrNotStore},
		"long text": {data: bytes.Repeat([]byte("name: llama\n"), 9000), want: ErrNotStore},
		"foreign":   {data: edited(t, dropMeta), want: ErrNotStore},
		"newer":     {data: edited(t, raiseVersion), want: ErrNewer},
		"zeroed":    {data: append(whole[:8192:8192], make([]byte, len(whole)-8192)...), want: ErrDamaged},
	}
	for size := 100; size < len(whole)-4096; size += 2014 {
		files[fmt.Sprint("cut to ", size)] = file{data: whole[:size], want: ErrDamaged}
	}
	for name, f := range files {
		path := fileWith(t, f.data)
		for _, readOnly := range []bool{false, true} {
			_, err := Open(path, Options{ReadOnly: readOnly})
			if !errors.Is(err, f.want) || !input.IsMistake(err) || !strings.HasPrefix(err.Error(), path) {
				t.Errorf("%s: got %v, want %v", name, err, f.want)
			}
		}
		if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 || !bytes.Equal(f.data, contents(t, path)) {
			t.Errorf("%s: the file or its folder changed", name)
		}
	}
}

func TestStoreCutWhileOpen(t *testing.T) {
	s := newStore(t, Update{Problem: problem(1), Trials: []Trial{trial(1, 1)}})
	must(t, os.Truncate(s.path, 4*4096))
	for range 2 { // the first fault must not leave the file locked
		if err := s.Commit(Update{Problem: problem(2)}); !errors.Is(err, ErrDamaged) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestOnlyAWriterCreates(t *testing.T) {
	folder := t.TempDir()
	if _, err := Open(filepath.Join(folder, "tuna.db"), Options{ReadOnly: true}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if _, err := Open(folder, Options{}); !errors.Is(err, ErrNotStore) {
		t.Errorf("a folder: got %v", err)
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	equal(t, 0, soundTrials(t, fileWith(t, nil)))
}

func TestSecondWriterIsRefused(t *testing.T) {
	first := newStore(t)
	link := filepath.Join(t.TempDir(), "link.db")
	must(t, os.Symlink(first.path, link))
	for _, path := range []string{first.path, link} {
		if _, err := Open(path, Options{}); !errors.Is(err, ErrInUse) {
			t.Fatalf("got %v", err)
		}
	}
	must(t, first.Close())
	equal(t, 0, soundTrials(t, link))
}

func TestAWriterRefusesAnEndlessPage(t *testing.T) {
	path := fileWith(t, contents(t, "testdata/v1.db"))
	var at int
	must(t, transact(path, reading, func(tx *txn) error {
		at = int(tx.bolt.Cursor().Bucket().Root()) * tx.bolt.DB().Info().PageSize
		return nil
	}))
	data := contents(t, path)
	copy(data[at+12:], "\x7f\x7f\x7f\x7f")
	path = fileWith(t, data)
	if _, err := Open(path, Options{}); !errors.Is(err, ErrDamaged) || !bytes.Equal(data, contents(t, path)) {
		t.Errorf("got %v, or the file changed", err)
	}
}
