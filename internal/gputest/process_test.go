package gputest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const isolatedVariable = "GPUTEST_ISOLATED"

func isIsolated() bool { return os.Getenv(isolatedVariable) != "" }

// ownProcess runs this test again in a process of its own, where every child process is its own too.
func ownProcess(t *testing.T) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", "TMPDIR="+t.TempDir())
	return cmd
}

// isolate runs test in a process of its own, while this one holds some of the card's shares.
func isolate(t *testing.T, shares int64, test func()) {
	t.Helper()
	if isIsolated() {
		test()
		return
	}
	reserve(t, shares)
	output, err := ownProcess(t).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, output)
	}
}

// status returns the first word of a field of /proc/PID/status, or "" if the process has gone.
func status(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	return append(strings.Fields(rest), "")[0]
}

// children lists the processes that a parent started and has not waited for.
func children(parent int) (pids []int) {
	for _, folder := range must(filepath.Glob("/proc/[0-9]*")) {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if status(pid, "PPid") == strconv.Itoa(parent) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// workerOf returns a parent's GPU worker, or 0.
func workerOf(parent int) int {
	for _, pid := range children(parent) {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(name), "tuna-worker") {
			return pid
		}
	}
	return 0
}
