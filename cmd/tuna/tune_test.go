package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/output/results"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/paramstore"
)

var kills = flag.Int("kills", 20, "how many tunes TestTune_Killed kills")

const madeUpProblems = 6

// madeUpRecordings writes a folder of caches with 512 configs each.
func madeUpRecordings(t *testing.T) string {
	folder := t.TempDir()
	for size := 1; size <= madeUpProblems; size++ {
		var rows []string
		for i := range 512 {
			x, y, z := i%8, i/8%8, i/64
			rows = append(rows, fmt.Sprintf(`"%d,%d,%d": {"time": %d}`, x, y, z, size+(x-3)*(x-3)+(y-4)*(y-4)+(z-5)*(z-5)))
		}
		text := fmt.Sprintf(`{"kernel_name": "k", "problem_size": %d, "tune_params_keys": ["x", "y", "z"], "cache": {%s}}`,
			size, strings.Join(rows, ","))
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(size, ".json")), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// storedTrials returns each problem's trials, and checks that its record counts them.
func storedTrials(t *testing.T, db string) map[string][]paramstore.Trial {
	t.Helper()
	all := map[string][]paramstore.Trial{}
	if info, err := os.Stat(db); errors.Is(err, fs.ErrNotExist) || info.Size() == 0 {
		return all
	}
	store, err := paramstore.Open(db, paramstore.Options{ReadOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	problems, err := store.Problems()
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range problems {
		trials, err := store.Trials(p.Key, p.Build)
		if err != nil {
			t.Fatal(err)
		}
		if len(trials) != p.Trials {
			t.Errorf("problem %s counts %d trials and has %d", p.Name, p.Trials, len(trials))
		}
		all[p.Name] = trials
	}
	return all
}

// runOrKill runs tuna, and kills it if it has not ended after a while.
func runOrKill(t *testing.T, args []string, after time.Duration) (stdout string, finished bool) {
	t.Helper()
	var out, diagnostics strings.Builder
	cmd := exec.Command("tuna", args...)
	cmd.Stdout = &out
	cmd.Stderr = &diagnostics
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	timer := time.AfterFunc(after, func() { _ = cmd.Process.Kill() })
	defer timer.Stop()
	finished = cmd.Wait() == nil
	if cmd.ProcessState.ExitCode() > 0 {
		t.Fatal(&diagnostics)
	}
	return out.String(), finished
}

// wantPrefix checks that trials were only added. One that was tried again would have another date,
// so an unchanged prefix shows that none is lost and none is repeated.
func wantPrefix(t *testing.T, before, after map[string][]paramstore.Trial) {
	t.Helper()
	for name, trials := range before {
		kept := after[name][:min(len(trials), len(after[name]))]
		if len(trials) > 0 && !reflect.DeepEqual(trials, kept) {
			t.Fatalf("problem %s: %s", name, cmp.Diff(trials, kept))
		}
	}
}

func TestTune_Killed(t *testing.T) {
	recordings := madeUpRecordings(t)
	args := func(db string) []string {
		return []string{"tune", "--replay", recordings, "--strategy", "evolve", "--trials", "120", "--db", db, "--json"}
	}
	began := time.Now()
	runOrKill(t, args(filepath.Join(t.TempDir(), "tuna.db")), time.Hour)
	wholeRun := time.Since(began)

	rng := rand.New(rand.NewPCG(1, 1))
	for killed := 0; killed < *kills; {
		db := filepath.Join(t.TempDir(), "tuna.db")
		var stored map[string][]paramstore.Trial
		var stdout string
		for attempt, finished := 0, false; !finished; attempt++ {
			// Later attempts get longer, so that a tune ends on a slow machine too.
			patience := time.Duration(rng.Int64N(int64(wholeRun) * int64(2+attempt) / 4))
			stdout, finished = runOrKill(t, args(db), patience)
			if !finished {
				killed++
			}
			before := stored
			stored = storedTrials(t, db)
			wantPrefix(t, before, stored)
		}
		for _, row := range tuneRows(t, stdout) {
			faster := func(trial paramstore.Trial) bool { return trial.TimeUS < row.TimeUS }
			if row.Trials != 120 || slices.ContainsFunc(stored[row.Name], faster) {
				t.Fatalf("after %d kills: %+v", killed, row)
			}
		}
	}
}

func tuneRows(t *testing.T, stdout string) []results.TuneRow {
	t.Helper()
	var parsed results.List[results.TuneRow]
	if err := json.Unmarshal([]byte(stdout), &parsed); err != nil || len(parsed.Results) == 0 {
		t.Fatalf("%v: %s", err, stdout)
	}
	return parsed.Results
}

func TestTune_Interrupted(t *testing.T) {
	recordings := madeUpRecordings(t)
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		db := filepath.Join(t.TempDir(), "tuna.db")
		stdout := new(strings.Builder)
		cmd := exec.Command("tuna", "tune", "--replay", recordings, "--trials", "200", "--db", db, "--json")
		cmd.Stdout = stdout
		stderr, _ := cmd.StderrPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "[1/") {
				break
			}
		}
		_ = cmd.Process.Signal(signal)
		rest, _ := io.ReadAll(stderr)
		_ = cmd.Wait()
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(rest), "the same command resumes") {
			t.Fatalf("%v: %v: %s", signal, cmd.ProcessState, rest)
		}
		stored := storedTrials(t, db)
		for _, row := range tuneRows(t, stdout.String()) {
			if row.Trials != len(stored[row.Name]) {
				t.Errorf("%v: %d trials of %s are shown and %d stored", signal, row.Trials, row.Name, len(stored[row.Name]))
			}
		}
	}
}

func TestTune_ShardsCoverEachProblemOnce(t *testing.T) {
	recordings := madeUpRecordings(t)
	seen := map[string]int{}
	for shard := range 4 {
		stdout, stderr, status := tuna(t, "tune", "--replay", recordings, "--trials", "4", "--json",
			"--shard", fmt.Sprint(shard, "/4"), "--db", filepath.Join(t.TempDir(), "tuna.db"))
		if status != 0 {
			t.Fatal(stderr)
		}
		for _, row := range tuneRows(t, stdout) {
			seen[row.Name]++
		}
	}
	if diff := cmp.Diff(map[string]int{"1": 1, "2": 1, "3": 1, "4": 1, "5": 1, "6": 1}, seen); diff != "" {
		t.Error(diff)
	}
}
