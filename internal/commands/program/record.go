package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tuna-autotuner/tuna/internal/evaluate/python"
	"github.com/tuna-autotuner/tuna/internal/shutdown"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Request says what to record, and where.
type Request struct {
	Command        []string
	Folder         string
	Compilers      *python.Compilers // if set, they compile the authors' configs while the program runs
	Stdout, Stderr io.Writer         // the program's
	Note           func(format string, args ...any)
}

// Capture is a recording that is on disk.
type Capture struct {
	Folder   string    `json:"folder"`
	Kernels  int       `json:"kernels"`
	Problems int       `json:"problems"`
	Launches uint64    `json:"launches"`
	Bytes    int64     `json:"bytes"`
	Skipped  []Skipped `json:"skipped"`

	Terminated bool `json:"-"` // SIGTERM asked tuna itself to end, and not just the program
}

// Skipped is a launch that cannot be replayed.
type Skipped struct {
	Kernel string `json:"kernel"`
	Reason string `json:"reason"`
}

// Record runs a command once. An earlier capture in the folder is replaced only if that goes well.
func Record(ctx context.Context, r Request) (Capture, error) {
	if err := checkLimit(); err != nil {
		return Capture{}, err
	}
	staging, err := stage(r.Folder, r.Compilers != nil)
	if err != nil {
		return Capture{}, err
	}
	defer os.RemoveAll(staging)
	terminated, err := r.run(ctx, staging)
	if err != nil {
		return Capture{}, err
	}
	var capture Capture
	err = shutdown.Saving(func() error {
		if capture, err = describe(staging, r.Command, r.Note); err != nil {
			return err
		}
		return replace(r.Folder, staging)
	})
	capture.Folder = r.Folder
	capture.Terminated = terminated
	return capture, err
}

func checkLimit() error {
	const variable = "TUNA_CAPTURE_GIB"
	text := os.Getenv(variable)
	if gib, err := strconv.ParseFloat(text, 64); text != "" && (err != nil || !(gib > 0)) {
		return input.Errorf("%s must be a positive number, not %q", variable, text)
	}
	return nil
}

// run returns when the program has ended. One that a signal has stopped, as a server is, has not failed.
func (r Request) run(ctx context.Context, staging string) (terminated bool, _ error) {
	cmd, err := hooked(r.Command, recordVariable, staging)
	if err != nil {
		return false, err
	}
	if os.Getenv("TORCH_COMPILE_DISABLE") == "" {
		cmd.Env = append(cmd.Env, "TORCH_COMPILE_DISABLE=1") // compiled code launches kernels where no hook sees it
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, r.Stdout, r.Stderr
	signals, restore := shutdown.Divert()
	defer restore()
	if err := cmd.Start(); err != nil {
		return false, input.Errorf("the command cannot be run: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		err = cmd.Wait()
		close(ended)
	}()
	received := make(chan []syscall.Signal)
	go func() { received <- passOn(signals, cmd.Process, ended) }()
	if r.Compilers != nil {
		r.Compilers.CompileOffers(ctx, filepath.Join(staging, offersFolder), ended)
	}
	stops := <-received
	if err != nil && len(stops) == 0 && !wasStopped(err) {
		return false, printable.Errorf("%s failed (%w), so nothing was recorded", r.Command[0], err)
	}
	return len(stops) > 0 && stops[0] == syscall.SIGTERM, nil
}

// passOn gives the program tuna's signals until it ends, and returns them. The third kills it.
func passOn(signals <-chan syscall.Signal, program *os.Process, ended <-chan struct{}) (received []syscall.Signal) {
	const patience = 3
	for {
		select {
		case <-ended:
			return received
		case signal := <-signals:
			received = append(received, signal)
			if len(received) >= patience {
				_ = program.Kill() // it may have ended by now
			} else if signal != syscall.SIGINT || !isInForeground() { // a terminal sends Ctrl-C to the program too
				_ = program.Signal(signal)
			}
		}
	}
}

func isInForeground() bool {
	group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

func wasStopped(err error) bool {
	exit, isExit := errors.AsType[*exec.ExitError](err)
	if !isExit {
		return false
	}
	status := exit.Sys().(syscall.WaitStatus)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		if status.Signal() == signal || status.ExitStatus() == (shutdown.Interrupt{Signal: signal}).Status() {
			return true
		}
	}
	return false
}

// Text writes one line on what was recorded.
func (c Capture) Text(w io.Writer) error {
	const mib = 1 << 20
	_, err := fmt.Fprintf(w, "recorded %d launches of %d kernels, as %d problems, in %s (%d MiB)\n",
		c.Launches, c.Kernels, c.Problems, c.Folder, c.Bytes/mib)
	return err
}
