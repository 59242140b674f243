// Package shutdown ends the process within a second of Ctrl-C or SIGTERM, whatever it is doing.
//
// A signal first cancels a context, which lets a command stop in good order. Some work cannot look
// at a context: opening a FIFO, a write to a full pipe, a long count. So a moment later the process
// exits regardless, unless results are being saved. Children end when their pipes close.
package shutdown

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// grace is how long a command has to stop by itself.
	grace = 750 * time.Millisecond
	// saveGap is the longest pause between one save and the next of a tune that has more to save.
	saveGap = 200 * time.Millisecond
	// farewellTime bounds the last message, since stderr may be a pipe that nobody reads.
	farewellTime = 50 * time.Millisecond
)

// Interrupt is the cause of a context that a signal ended.
type Interrupt struct{ Signal syscall.Signal }

func (i Interrupt) Error() string { return "stopped by a signal (" + i.Signal.String() + ")" }

// Status is the exit status by which a shell would report the signal.
func (i Interrupt) Status() int { return 128 + int(i.Signal) }

// OnSignal returns a context that the first signal ends. If the process then has to be ended by
// force, farewell is called first. A second signal, after the grace, cuts a save short.
func OnSignal(farewell func(Interrupt)) context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		interrupt := Interrupt{Signal: firstUndiverted(signals)}
		// Repeats are ignored at first, since timeout(1) signals both the process and its group.
		time.AfterFunc(grace, func() { signal.Stop(signals) })
		cancel(interrupt)
		saves.waitOut(grace)
		time.AfterFunc(farewellTime, func() { os.Exit(interrupt.Status()) })
		farewell(interrupt)
		os.Exit(interrupt.Status())
	}()
	return ctx
}

// diverted takes the signals while it is set.
var diverted atomic.Pointer[chan syscall.Signal]

// Divert has signals go to the caller, and end nothing, until restore is called.
func Divert() (_ <-chan syscall.Signal, restore func()) {
	const room = 4
	signals := make(chan syscall.Signal, room)
	diverted.Store(&signals)
	return signals, func() { diverted.Store(nil) }
}

func firstUndiverted(signals <-chan os.Signal) syscall.Signal {
	for {
		received := (<-signals).(syscall.Signal)
		elsewhere := diverted.Load()
		if elsewhere == nil {
			return received
		}
		select {
		case *elsewhere <- received:
		default: // it has enough of them
		}
	}
}

// Saving runs save, and keeps a signal from ending the process meanwhile, however slow the disk is.
func Saving(save func() error) error { return saves.run(save) }

var saves tracker

// tracker knows whether anything is being saved.
type tracker struct {
	mu        sync.Mutex
	running   int
	lastEnded time.Time
}

func (t *tracker) run(save func() error) error {
	t.mu.Lock()
	t.running++
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.running--
		t.lastEnded = time.Now()
	}()
	return save()
}

// waitOut waits for at least the given time, and then until saving is over.
func (t *tracker) waitOut(least time.Duration) {
	time.Sleep(least)
	for !t.idle() {
		time.Sleep(10 * time.Millisecond)
	}
}

func (t *tracker) idle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.running == 0 && time.Since(t.lastEnded) >= saveGap
}
