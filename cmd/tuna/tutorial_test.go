package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// TestTutorial runs the commands in examples/q4_0/README.md on a small budget. With no GPU each
// tune is a dry run, and the commands that need a card must get as far as asking for one.
func TestTutorial(t *testing.T) {
	if nvrtc, _ := machineHas("nvrtc"); !nvrtc {
		t.Skip("needs NVRTC")
	}
	gpu, _ := machineHas("gpu")
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../examples/q4_0")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
	readme, err := os.ReadFile("README.md")
	lines := regexp.MustCompile(`(?m)^tuna (.*)`).FindAllStringSubmatch(string(readme), -1)
	if err != nil || len(lines) == 0 {
		t.Fatal("found no commands: ", err)
	}
	for _, line := range lines {
		var args []string
		for _, word := range regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(line[1], -1) {
			args = append(args, strings.Trim(word, `"`))
		}
		needsCard := args[0] == "verify" || args[0] == "bench"
		switch {
		case args[0] == "tune" && gpu:
			args = append(args, "--trials", "6", "--allow-busy")
		case args[0] == "tune":
			args = append(args, "--trials", "2", "--dry-run", "--gpu", "a6000")
		case args[0] == "bench":
			args = append(args, "--min-time", "20ms", "--timeout", "300ms")
		}
		stdout, stderr, status := tuna(t, args...)
		t.Logf("tuna %s\n%s%s", strings.Join(args, " "), stderr, stdout)
		if needsCard && !gpu {
			if !strings.Contains(stderr, "no GPU") && !strings.Contains(stderr, "no store") {
				t.Fatal("it did not ask for a GPU or its results")
			}
		} else if status != 0 || strings.Contains(line[1], "compare.yaml") && !strings.Contains(stdout, "built-in") {
			t.Fatalf("exit status %d, or the built-in kernel has no row", status)
		}
	}
}
