package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

// A read of a FIFO stands for all work that cannot look at a context. How soon the process then
// ends is tested in internal/shutdown, on a clock that a slow machine cannot disturb.
func TestSignal_EndsACommandThatIsStuck(t *testing.T) {
	for command, signal := range map[string]syscall.Signal{
		"space FIFO":                      syscall.SIGTERM,
		"shapes FIFO":                     syscall.SIGINT,
		"tune --shapes FIFO --dry-run":    syscall.SIGINT,
		"merge --db FIFO.db FIFO":         syscall.SIGTERM,
		"tune --replay FIFO --db FIFO.db": syscall.SIGTERM,
		"diff FIFO FIFO":                  syscall.SIGTERM,
		"lookup --map FIFO m=1":           syscall.SIGINT,
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			fifo := filepath.Join(t.TempDir(), "input.json")
			if err := syscall.Mkfifo(fifo, 0o600); err != nil {
				t.Fatal(err)
			}
			args := strings.Fields(command)
			for i := range args {
				args[i] = strings.ReplaceAll(args[i], "FIFO", fifo)
			}
			var stderr strings.Builder
			cmd := exec.Command("tuna", args...)
			cmd.Stderr = &stderr
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
			writer := openOnceRead(t, fifo)
			defer writer.Close()

			// timeout(1) sends it twice, and that must not count as impatience.
			_ = cmd.Process.Signal(signal)
			_ = cmd.Process.Signal(signal)
			_ = cmd.Wait()
			if cmd.ProcessState.ExitCode() != 128+int(signal) || !strings.Contains(stderr.String(), "stopped by a signal") {
				t.Errorf("%v: %s", cmd.ProcessState, &stderr)
			}
		})
	}
}

// openOnceRead opens a FIFO for writing, which fails until something has it open for reading.
func openOnceRead(t *testing.T, fifo string) *os.File {
	t.Helper()
	for range 3000 {
		if writer, err := os.OpenFile(fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			return writer
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("the command never opened its input")
	return nil
}

func TestSignal_EndsACommandWhoseKernelHangs(t *testing.T) {
	for name, flags := range map[string][]string{"in a worker": nil, "in this process": {"--once"}} {
		t.Run(name, func(t *testing.T) {
			m := newFakeMachine(t, fakedriver.H100)
			log := filepath.Join(m.folder, "driver.log")
			cmd := exec.Command("tuna", append(m.on("verify", "--config", "HABIT=hang"), flags...)...)
			cmd.Env = slices.Concat(m.env, []string{fakedriver.LogVariable + "=" + log, fakedriver.HangVariable + "=0"})
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
			waitForLaunches(t, log, 2) // the reference's, then the one that hangs

			_ = cmd.Process.Signal(syscall.SIGTERM)
			_ = cmd.Wait()
			if cmd.ProcessState.ExitCode() != 143 {
				t.Error(cmd.ProcessState)
			}
		})
	}
}

func waitForLaunches(t *testing.T, log string, launches int) {
	t.Helper()
	for range 3000 {
		if text, _ := os.ReadFile(log); strings.Count(string(text), "launch") >= launches {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("the kernel was never launched")
}
