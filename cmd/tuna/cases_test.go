package main

import (
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// These are embedded so that `go test -c` gives a binary that runs on a machine without the checkout.
//
//go:embed testdata/cases
var faultyKernels embed.FS

// faultyCase is a kernel with configs that are fast only because they are wrong.
type faultyCase struct {
	name     string
	args     string // for tune
	winner   string // some of its parameters; "" if tune must fail
	message  string // what tune then says
	failed   int
	failures map[string]plan.Failure // each is stored with these words, and no other is
}

const addingAdvice = "a kernel that adds to its output needs `role: inout` and `values: 0`"

func TestGPUNoWrongConfigWins(t *testing.T) {
	if has, _ := machineHas("gpu"); !has {
		t.Skip("there is no GPU")
	}
	for _, c := range []faultyCase{
		{name: "counter-left", winner: "RESET=1", failed: 8, failures: map[string]plan.Failure{"the counters ws": plan.FailWrong}},
		{name: "in-place", winner: "ALG=1"},
		{name: "rare-race", winner: "FAST=0", failed: 1, failures: map[string]plan.Failure{"y is wrong in 1 of": plan.FailWrong}},
		{name: "integer-output", winner: "FAST=0", failed: 1, failures: map[string]plan.Failure{"must be exact": plan.FailWrong}},
		{name: "wide-integers", winner: "FAST=0", failed: 1, failures: map[string]plan.Failure{"must be exact": plan.FailWrong}},
		{name: "overwritten-input", winner: "FAST=0", failed: 1, failures: map[string]plan.Failure{"its input x": plan.FailRuntime}},
		{name: "adds-to-output", message: addingAdvice},
		{name: "failures", args: "--allow-busy", winner: "HABIT=good", failed: 4, failures: map[string]plan.Failure{
			"this config cannot be built": plan.FailCompile,
			"launch 1":                    plan.FailRuntime,
			"the kernel crashed":          plan.FailRuntime,
			"did not finish in time":      plan.FailTimeout,
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := shell{t: t, folder: t.TempDir()}
			files, _ := fs.Sub(faultyKernels, "testdata/cases/"+c.name)
			if err := os.CopyFS(s.folder, files); err != nil {
				t.Fatal(err)
			}
			c.check(s, "kernel.yaml")
		})
	}
}

// The same kinds of fault, on the fake driver. Its bad habits are all faster than the good one.
func TestNoWrongConfigWins(t *testing.T) {
	if has, _ := machineHas("nvrtc"); !has {
		t.Skip("there is no NVRTC")
	}
	driver, err := fakedriver.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	const good = "HABIT=good US=100"
	for _, c := range []faultyCase{
		{name: "state left", args: "--set HABIT=good,counter,once", winner: good, failed: 2, failures: map[string]plan.Failure{
			"the counters tickets": plan.FailWrong,
			"on launch 2":          plan.FailWrong,
		}},
		{name: "in place", args: "--set in_place=true --set HABIT=good,sorts", winner: good},
		{name: "races", args: "--set HABIT=good,rare,stale", winner: good, failed: 2, failures: map[string]plan.Failure{
			"y is wrong in 1 of":     plan.FailWrong,
			"on launch 3, y is unwr": plan.FailWrong,
		}},
		{name: "integers", args: "--set HABIT=good,off_by_one", winner: good, failed: 1, failures: map[string]plan.Failure{
			"must be exact": plan.FailWrong,
		}},
		{name: "damage", args: "--set HABIT=good,overwrite,overrun", winner: good, failed: 2, failures: map[string]plan.Failure{
			"its input x":     plan.FailRuntime,
			"wrote outside y": plan.FailRuntime,
		}},
		{name: "adds to output", args: "--set answer=adds --set HABIT=adds", message: addingAdvice},
		{name: "failures", args: "--set HABIT=good,broken,refused,crash,hang", winner: good, failed: 4, failures: map[string]plan.Failure{
			`"broken" is undefined`:  plan.FailCompile,
			"launch 1":               plan.FailRuntime,
			"the kernel crashed":     plan.FailRuntime,
			"did not finish in time": plan.FailTimeout,
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.args += " --set US=100"
			c.check(shell{t: t, folder: t.TempDir(), env: driver.Env(fakedriver.H100)}, driver.Manifest())
		})
	}
}

// shell runs command lines as a user would type them.
type shell struct {
	t      *testing.T
	folder string
	env    []string
}

func (s shell) run(line string, wantStatus int) (stdout, stderr string) {
	s.t.Helper()
	var out, diagnostics strings.Builder
	cmd := exec.CommandContext(s.t.Context(), "sh", "-c", line)
	cmd.Dir = s.folder
	cmd.Env = append(os.Environ(), s.env...)
	cmd.Stdout = &out
	cmd.Stderr = &diagnostics
	err := cmd.Run()
	s.t.Logf("$ %s\n%s%.600s", line, &diagnostics, &out)
	if cmd.ProcessState.ExitCode() != wantStatus {
		s.t.Fatalf("it gave %v, and should exit with %d", err, wantStatus)
	}
	return out.String(), diagnostics.String()
}

func (c faultyCase) check(s shell, manifest string) {
	tune := "tuna tune --shapes " + manifest + " " + c.args
	if c.winner == "" {
		stdout, stderr := s.run(tune, 1)
		if !strings.Contains(stdout+stderr, c.message) {
			s.t.Errorf("it does not say %q", c.message)
		}
		return
	}
	_, notes := s.run(tune, 0)
	c.checkStatus(s)
	c.checkStoreAndReport(s)
	c.checkReproduction(s, notes)
}

func (c faultyCase) checkStatus(s shell) {
	stdout, _ := s.run("tuna status --json", 0)
	var status struct {
		Results []struct {
			State  string
			Config rules.Values
			Failed int
		}
	}
	if err := json.Unmarshal([]byte(stdout), &status); err != nil || len(status.Results) != 1 {
		s.t.Fatalf("the status has not one row: %v", err)
	}
	row := status.Results[0]
	if row.State != "tuned" || row.Failed != c.failed || !strings.Contains(row.Config.String(), c.winner) {
		s.t.Errorf("the status is %+v, and should have the winner %s and %d failed", row, c.winner, c.failed)
	}
}

func (c faultyCase) checkStoreAndReport(s shell) {
	page, _ := s.run("tuna report -o -", 0)
	for words := range c.failures {
		if !strings.Contains(page, strings.ReplaceAll(words, `"`, `\"`)) {
			s.t.Errorf("the report does not say %q", words)
		}
	}
	for _, trials := range storedTrials(s.t, filepath.Join(s.folder, "tuna.db")) {
		for _, trial := range trials {
			if trial.Failure != c.failureIn(trial.Detail) {
				s.t.Errorf("%v is stored with the failure %q: %s", trial.Config, trial.Failure, trial.Detail)
			}
		}
	}
}

// failureIn returns the expected failure whose words a text has, or "".
func (c faultyCase) failureIn(text string) plan.Failure {
	for words, failure := range c.failures {
		if strings.Contains(text, words) {
			return failure
		}
	}
	return ""
}

var reproduction = regexp.MustCompile(`to reproduce: (.*)`)

func (c faultyCase) checkReproduction(s shell, notes string) {
	commands := reproduction.FindAllStringSubmatch(notes, -1)
	if len(commands) < len(c.failures) {
		s.t.Errorf("%d commands were printed for %d causes", len(commands), len(c.failures))
	}
	for _, command := range commands {
		if strings.Contains(command[1], "hang") {
			continue // that would wait for two more timeouts
		}
		stdout, stderr := s.run(command[1], 1)
		if c.failureIn(stdout+stderr) == "" {
			s.t.Errorf("%s failed in another way", command[1])
		}
	}
}
