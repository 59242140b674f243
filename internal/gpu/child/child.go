// Package child runs work in another process, which can be killed when it hangs and replaced when it
// crashes. A child, and all that it has started, ends as soon as its parent does, however that happens.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"
)

// Ways in which a call ends with no reply. The child is gone after each.
var (
	ErrTimeout = errors.New("it did not finish in time")
	ErrCrashed = errors.New("its process crashed")
	ErrKilled  = errors.New("its process was killed from outside, perhaps for lack of memory")
)

// outsideSignals are those that a program does not bring on itself.
var outsideSignals = []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT}

// Encoder writes requests, as those of gob and JSON do.
type Encoder interface{ Encode(any) error }

// Decoder reads replies.
type Decoder interface{ Decode(any) error }

// Program is a kind of child. It reads requests from descriptor 3 and writes replies to descriptor 4, since
// on stdout a kernel's printf would land among them.
type Program struct {
	Path        string
	Args        []string // from its name on
	Environment []string // besides the parent's own

	NewEncoder func(io.Writer) Encoder
	NewDecoder func(io.Reader) Decoder
	LastWords  func(output string) string // picks what says why it crashed

	// WithTimeout limits a call. It is nil for context.WithTimeout.
	WithTimeout func(context.Context, time.Duration) (context.Context, context.CancelFunc)
}

// Process is a child that answers requests one at a time. It starts at the first call, and again
// after it has died.
type Process[Request, Reply any] struct {
	Program
	running *group
}

// Running reports whether the child is alive.
func (p *Process[Request, Reply]) Running() bool { return p.running != nil }

// Call sends a request and waits for the reply. It kills the child if ctx ends or timeout passes.
func (p *Process[Request, Reply]) Call(ctx context.Context, timeout time.Duration, request Request) (Reply, error) {
	var reply, none Reply
	err := ctx.Err()
	if err != nil {
		return none, err
	}
	if !p.Running() {
		if p.running, err = start(p.Program); err != nil {
			return none, fmt.Errorf("starting %s: %w", p.Args[0], err)
		}
	}
	g := p.running
	g.output.clear()
	limited, cancel := p.limit(ctx, timeout)
	defer cancel()
	spare := context.AfterFunc(limited, g.kill)
	err = g.requests.Encode(request)
	if err == nil {
		err = g.replies.Decode(&reply)
	}
	if spare() && err == nil {
		return reply, nil
	}

	cutShort := limited.Err() != nil
	p.Stop()
	switch {
	case ctx.Err() != nil:
		return none, ctx.Err()
	case cutShort:
		return none, fmt.Errorf("%w (%v)", ErrTimeout, timeout)
	}
	return none, p.causeOfDeath(g)
}

func (p *Process[Request, Reply]) limit(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if p.WithTimeout == nil {
		return context.WithTimeout(ctx, timeout)
	}
	return p.WithTimeout(ctx, timeout)
}

// causeOfDeath tells why a child ended that this process did not kill.
func (p *Process[Request, Reply]) causeOfDeath(g *group) error {
	status := g.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() && slices.Contains(outsideSignals, status.Signal()) {
		return ErrKilled
	}
	return fmt.Errorf("%w: %v%s", ErrCrashed, g.cmd.ProcessState, p.LastWords(g.output.String()))
}

// Stop ends the child, and waits until it has gone.
func (p *Process[Request, Reply]) Stop() {
	if p.Running() {
		p.running.stop()
		p.running = nil
	}
}
