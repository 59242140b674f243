// Package child runs work in a copy of this program, which can be killed when it hangs and replaced
// when it crashes. A child ends as soon as its parent does, however that happens.
package child

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const roleVariable = "TUNA_CHILD"

// Ways in which a call ends with no reply. The child is gone after each.
var (
	ErrTimeout = errors.New("it did not finish in time")
	ErrCrashed = errors.New("its process crashed")
	ErrKilled  = errors.New("its process was killed from outside, perhaps for lack of memory")
)

// Process is a child that answers requests one at a time. It starts at the first call, and again
// after it has died.
type Process[Request, Reply any] struct {
	Role string

	cmd      *exec.Cmd
	pipes    []*os.File
	requests *gob.Encoder
	replies  *gob.Decoder
	stderr   bytes.Buffer
}

func (p *Process[Request, Reply]) start() error {
	theirIn, ourOut, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirIn.Close()
	ourIn, theirOut, err := os.Pipe()
	if err != nil {
		return errors.Join(err, ourOut.Close())
	}
	defer theirOut.Close()
	// This path still works if the binary is replaced during a long run.
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = []string{"tuna-" + p.Role}
	cmd.Env = append(os.Environ(), roleVariable+"="+p.Role, "GOMAXPROCS=2")
	cmd.ExtraFiles, cmd.Stderr = []*os.File{theirIn, theirOut}, &p.stderr
	p.stderr.Reset()
	if err := cmd.Start(); err != nil {
		return errors.Join(err, ourIn.Close(), ourOut.Close())
	}
	p.cmd, p.pipes, p.requests, p.replies = cmd, []*os.File{ourIn, ourOut}, gob.NewEncoder(ourOut), gob.NewDecoder(ourIn)
	return nil
}

// Running reports whether the child is alive.
func (p *Process[Request, Reply]) Running() bool { return p.cmd != nil }

// Call sends a request and waits for the reply. It kills the child if ctx ends or timeout passes.
func (p *Process[Request, Reply]) Call(ctx context.Context, timeout time.Duration, request Request) (reply Reply, err error) {
	if err := ctx.Err(); err != nil {
		return reply, err
	}
	if !p.Running() {
		if err := p.start(); err != nil {
			return reply, fmt.Errorf("starting the %s: %w", p.Role, err)
		}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	process := p.cmd.Process
	spare := context.AfterFunc(limited, func() { _ = process.Kill() })
	if err = p.requests.Encode(request); err == nil {
		err = p.replies.Decode(&reply)
	}
	if spare() && err == nil {
		return reply, nil
	}
	state := p.stop()
	switch status := state.Sys().(syscall.WaitStatus); {
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case limited.Err() != nil:
		return reply, fmt.Errorf("%w (%v)", ErrTimeout, timeout)
	case status.Signaled() && (status.Signal() == syscall.SIGKILL || status.Signal() == syscall.SIGTERM || status.Signal() == syscall.SIGINT):
		return reply, ErrKilled
	}
	first, _, _ := strings.Cut(strings.TrimSpace(p.stderr.String()), "\n")
	return reply, fmt.Errorf("%w: %v: %s", ErrCrashed, state, first)
}

// Stop ends the child, and waits until it has gone.
func (p *Process[Request, Reply]) Stop() {
	if p.Running() {
		p.stop()
	}
}

func (p *Process[Request, Reply]) stop() *os.ProcessState {
	cmd := p.cmd
	p.cmd = nil
	for _, pipe := range p.pipes {
		_ = pipe.Close()
	}
	defer time.AfterFunc(2*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
	return cmd.ProcessState
}

// Serve returns at once unless this process is a child with the given role. If it is, it answers
// requests on the calling goroutine and never returns.
func Serve[Request, Reply any](role string, answer func(Request) Reply) {
	if os.Getenv(roleVariable) != role {
		return
	}
	// Ctrl-C and a scheduler's SIGTERM reach the whole process group. The parent decides what to do.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM)
	requests := make(chan Request)
	go func() {
		for decoder := gob.NewDecoder(os.NewFile(3, "requests")); ; {
			var request Request
			exitOn(decoder.Decode(&request))
			requests <- request
		}
	}()
	for encoder := gob.NewEncoder(os.NewFile(4, "replies")); ; {
		exitOn(encoder.Encode(answer(<-requests)))
	}
}

func exitOn(err error) {
	if errors.Is(err, io.EOF) {
		syscall.Exit(0)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
}
