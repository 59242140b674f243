// Package child runs work in a copy of this program, which can be killed when it hangs and replaced
// when it crashes. A child ends as soon as its parent does, however that happens.
package child

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// roleVariable tells a process that it is a child, and which kind.
const roleVariable = "TUNA_CHILD"

// exitGrace is how long a child has to end by itself once its pipes are closed.
const exitGrace = 2 * time.Second

// Ways in which a call ends with no reply. The child is gone after each.
var (
	ErrTimeout = errors.New("it did not finish in time")
	ErrCrashed = errors.New("its process crashed")
	ErrKilled  = errors.New("its process was killed from outside, perhaps for lack of memory")
)

// outsideSignals are those that a program does not bring on itself.
var outsideSignals = []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT}

// Process is a child that answers requests one at a time. It starts at the first call, and again
// after it has died.
type Process[Request, Reply any] struct {
	Role string

	cmd      *exec.Cmd
	pipes    []*os.File // the parent's ends
	requests *gob.Encoder
	replies  *gob.Decoder
	stderr   bytes.Buffer
}

func (p *Process[Request, Reply]) start() error {
	requestReader, requestWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer requestReader.Close()
	replyReader, replyWriter, err := os.Pipe()
	if err != nil {
		return errors.Join(err, requestWriter.Close())
	}
	defer replyWriter.Close()

	// This path still works if the binary is replaced during a long run.
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = []string{"tuna-" + p.Role}
	cmd.Env = append(os.Environ(), roleVariable+"="+p.Role, "GOMAXPROCS=2")
	// The pipes are not stdin and stdout, where a kernel's printf would land among the replies.
	cmd.ExtraFiles = []*os.File{requestReader, replyWriter}
	p.stderr.Reset()
	cmd.Stderr = &p.stderr
	if err := cmd.Start(); err != nil {
		return errors.Join(err, replyReader.Close(), requestWriter.Close())
	}
	p.cmd = cmd
	p.pipes = []*os.File{replyReader, requestWriter}
	p.requests = gob.NewEncoder(requestWriter)
	p.replies = gob.NewDecoder(replyReader)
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
	cancelKill := context.AfterFunc(limited, func() { _ = process.Kill() })
	reply, err = p.exchange(request)
	spared := cancelKill()
	if spared && err == nil {
		return reply, nil
	}

	state := p.stop()
	switch {
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case limited.Err() != nil:
		return reply, fmt.Errorf("%w (%v)", ErrTimeout, timeout)
	}
	return reply, p.causeOfDeath(state)
}

func (p *Process[Request, Reply]) exchange(request Request) (reply Reply, err error) {
	if err := p.requests.Encode(request); err != nil {
		return reply, err
	}
	err = p.replies.Decode(&reply)
	return reply, err
}

// causeOfDeath tells why a child ended that this process did not kill.
func (p *Process[Request, Reply]) causeOfDeath(state *os.ProcessState) error {
	status := state.Sys().(syscall.WaitStatus)
	if status.Signaled() && slices.Contains(outsideSignals, status.Signal()) {
		return ErrKilled
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(p.stderr.String()), "\n")
	return fmt.Errorf("%w: %v: %s", ErrCrashed, state, firstLine)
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
	killer := time.AfterFunc(exitGrace, func() { _ = cmd.Process.Kill() })
	defer killer.Stop()
	_ = cmd.Wait()
	return cmd.ProcessState
}
