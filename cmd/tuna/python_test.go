package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

// pythonWith returns the interpreter that tuna would use, or skips the test if that lacks a module.
func pythonWith(t *testing.T, module string) string {
	t.Helper()
	python, _ := exec.LookPath(cmp.Or(os.Getenv("TUNA_PYTHON"), "python3"))
	if exec.Command(python, "-c", fmt.Sprintf("import importlib.util as u; assert u.find_spec(%q)", module)).Run() != nil {
		t.Skipf("needs %s in python3 or TUNA_PYTHON", module)
	}
	return python
}

// writeExamples writes into a folder each block of a page whose first line is a comment with a file's name.
func writeExamples(page, folder string) error {
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
	err = cmp.Or(err, os.Mkdir(folder, 0o755))
	for _, file := range regexp.MustCompile("(?s)```\\w+\n# (\\S+)\n(.*?)```").FindAllSubmatch(text, -1) {
		err = cmp.Or(err, os.WriteFile(filepath.Join(folder, string(file[1])), file[2], 0o644))
	}
	return err
}

// runPythonScript runs testdata/python/NAME.txtar, with the docs' examples under doc/ and tutorial/.
func runPythonScript(t *testing.T, name string, environment ...string) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Files: []string{filepath.Join("testdata", "python", name+".txtar")},
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"status": exitsWith},
		Setup: func(env *testscript.Env) error {
			for _, variable := range []string{"TUNA_CACHE", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"} {
				if value, set := os.LookupEnv(variable); set {
					env.Setenv(variable, value)
				}
			}
			env.Setenv("TRITON_CACHE_DIR", filepath.Join(env.WorkDir, "triton"))
			env.Vars = append(env.Vars, environment...)
			return errors.Join(
				writeExamples("python.md", filepath.Join(env.WorkDir, "doc")),
				writeExamples("triton.md", filepath.Join(env.WorkDir, "tutorial")),
			)
		},
	})
}

func TestTritonDryRun(t *testing.T) {
	runPythonScript(t, "dry_run", "TUNA_PYTHON="+pythonWith(t, "triton"))
}

func TestTritonDryRunOfLaunchersThatWantACard(t *testing.T) {
	t.Setenv("TUNA_PYTHON", pythonWith(t, "triton"))
	dryRun := func(kernel string) (string, int) {
		stdout, stderr, status := tuna(t, "tune", "--dry-run", "--gpu", "h100", "--shapes", kernel)
		return stdout + stderr, status
	}
	const guard = "with torch.cuda.device(x.device.index):"
	for _, other := range []string{guard, "with torch.cuda.device(x.device):", "assert x.is_cuda\n    if True:"} {
		launcher := editedCopy(t, "testdata/kernels/dry-run-device-guard/kernel.py", [2]string{guard, other})
		if output, status := dryRun(filepath.Join(filepath.Dir(launcher), "kernel.yaml")); status != 0 || !regexp.MustCompile(`sm_90 +2 +0 `).MatchString(output) {
			t.Errorf("%s: exit status %d:\n%s", other, status, output)
		}
	}
	output, status := dryRun("testdata/kernels/dry-run-nothing-compiled/kernel.yaml")
	if status != 1 || !strings.Contains(output, "needs real data") || !strings.Contains(output, "longest = lengths.max().item()") {
		t.Errorf("exit status %d:\n%s", status, output)
	}
}

func TestAKilledTunaLeavesNoPython(t *testing.T) {
	runPythonScript(t, "killed", "TUNA_PYTHON="+pythonWith(t, "torch"))
}

func TestPythonKernelThroughEveryCommand(t *testing.T) {
	runPythonScript(t, "commands", twoCardsOnCPU(t)...)
}

func TestTritonTutorial(t *testing.T) {
	packages, err := filepath.Abs("../../python/src")
	if err != nil {
		t.Fatal(err)
	}
	runPythonScript(t, "tutorial", append(twoCardsOnCPU(t), "PYTHONPATH="+packages)...)
}

// twoCardsOnCPU returns an environment in which the fake driver shows tuna two cards, and the CPU stands in for them in Python.
func twoCardsOnCPU(t *testing.T) []string {
	t.Helper()
	python := pythonWith(t, "torch")
	driver, err := fakedriver.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	standIn, err := filepath.Abs("../../internal/evaluate/python/testdata/stand_in.py")
	if err != nil {
		t.Fatal(err)
	}
	wrapper := filepath.Join(t.TempDir(), "python")
	lines := []string{"#!/bin/sh", "unset LD_LIBRARY_PATH", fmt.Sprintf(`exec '%s' '%s' "$@"`, python, standIn)}
	if err := os.WriteFile(wrapper, []byte(strings.Join(lines, "\n")), 0o755); err != nil {
		t.Fatal(err)
	}
	return append(driver.Env(fakedriver.H100, fakedriver.H100), "TUNA_PYTHON="+wrapper, "REAL_PYTHON="+python)
}

func TestGPUTritonStarter(t *testing.T) {
	if gpu, _ := machineHas("gpu"); !gpu {
		t.Skip("needs a GPU")
	}
	runPythonScript(t, "starter", "TUNA_PYTHON="+pythonWith(t, "triton"))
}
