package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// On a real driver, another program's load must be seen, and tuna's own must not.
func TestGPULoad(t *testing.T) {
	if gpu, _ := machineHas("gpu"); !gpu {
		t.Skip("needs a GPU")
	}
	problem := []string{"--shapes", "gemm", "--set", "m=16", "--set", "n=8192", "--set", "k=8192"}
	store := []string{"--db", filepath.Join(t.TempDir(), "tuna.db")}
	tune := slices.Concat([]string{"tune", "--trials", "6", "--json"}, problem, store)
	bench := slices.Concat([]string{"bench", "--config", "default", "--min-time", "1m", "--timeout", "1m"}, problem, store)

	other := exec.Command("tuna", bench...)
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	stopOther := func() {
		_ = other.Process.Signal(syscall.SIGTERM)
		_ = other.Wait()
	}
	defer stopOther()
	waitUntilBusy(t)
	_, stderr, status := tuna(t, tune...)
	t.Log(stderr)
	if status != 1 || !strings.Contains(stderr, "another process is using") {
		t.Errorf("a busy card gave status %d", status)
	}

	stopOther()
	stdout, stderr, status := tuna(t, tune...)
	if status != 0 || strings.Contains(stdout, `"busy"`) {
		t.Errorf("an idle card gave status %d:\n%s%s", status, stderr, stdout)
	}
}

func waitUntilBusy(t *testing.T) {
	t.Helper()
	var listing string
	for range 40 {
		time.Sleep(500 * time.Millisecond)
		listing, _, _ = tuna(t, "gpus")
		if strings.Contains(listing, "is busy with") {
			time.Sleep(2 * time.Second) // past the pause in which bench loads cuBLAS
			return
		}
	}
	t.Fatal("the load was never seen:\n", listing)
}
