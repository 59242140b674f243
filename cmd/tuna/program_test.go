package main

import (
	"path/filepath"
	"testing"
)

// runProgramScript gives the script the example programs, and a way to run one on a card that runs nothing.
func runProgramScript(t *testing.T, name string, environment ...string) {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	runPythonScript(t, name, append(environment,
		"REAL_PYTHON="+pythonWith(t, "triton"),
		"EXAMPLES="+filepath.Join(root, "examples", "programs"),
		"IDLE_CARD="+filepath.Join(root, "cmd", "tuna", "testdata", "python", "idle_card.py"),
		"PYTHONPATH="+filepath.Join(root, "python", "src"),
	)...)
}

func TestProgramIsRecordedTunedAndApplied(t *testing.T) {
	runProgramScript(t, "program", twoCardsOnCPU(t)...)
}

func TestProgramWhoseConfigsLeaveDifferentMemory(t *testing.T) {
	runProgramScript(t, "program_scratch", twoCardsOnCPU(t)...)
}

func TestProgramThatCannotBeRecorded(t *testing.T) {
	runProgramScript(t, "program_mistakes", twoCardsOnCPU(t)...)
}

func TestProgramOfRealLibraries(t *testing.T) {
	pythonWith(t, "fla")
	runProgramScript(t, "program_libraries", twoCardsOnCPU(t)...)
}

func TestGPUProgram(t *testing.T) {
	if gpu, _ := machineHas("gpu"); !gpu {
		t.Skip("needs a GPU")
	}
	runProgramScript(t, "program_gpu")
}
