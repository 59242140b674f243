package python

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

const (
	compileTimeout = 2 * time.Minute // not counting the wait for a core
	// compilerBytes is what Triton and ptxas take between them for a large tile.
	compilerBytes = 640 << 20
)

// noInterpreting is for a program that was recorded in Triton's interpreter, from the same shell.
const noInterpreting = "TRITON_INTERPRET=0"

var errNotPortable = errors.New("the launch cannot be compiled outside the process that made it")

// Compilers fill Triton's cache, each in a process that sees no GPU. They are safe for concurrent use,
// and the zero value is ready.
type Compilers struct {
	starting sync.Once
	idle     chan *process
	outcomes sync.Map // *outcome by key and limit, so that problems share compilations and refusals
	compiled atomic.Int64
}

type outcome struct {
	turn  chan struct{}
	known bool
	err   error
}

// start makes room for a compiler on every core that free memory allows. Each starts when it is first needed.
func (c *Compilers) start(python *interpreter.Interpreter) {
	c.starting.Do(func() {
		count := min(int64(runtime.GOMAXPROCS(0)), max(1, freeMemory(os.DirFS("/"))/compilerBytes))
		c.idle = make(chan *process, count)
		for range count {
			c.idle <- &process{Program: python.Program("compiler", interpreter.NoGPU, noInterpreting)}
		}
	})
}

// Close ends the compilers, once they are idle.
func (c *Compilers) Close() {
	var stopping sync.WaitGroup
	for range cap(c.idle) {
		stopping.Go((<-c.idle).Stop)
	}
	stopping.Wait()
}

// compileAll compiles a call's launches side by side, and returns the keys of those that the caller
// must compile itself. The error is the first launch's that has one.
func (c *Compilers) compileAll(ctx context.Context, launches []launch) (notPortable []string, _ error) {
	errs := make([]error, len(launches))
	var group sync.WaitGroup
	for i, l := range launches {
		group.Go(func() { errs[i] = c.compile(ctx, l) })
	}
	group.Wait()
	for i, err := range errs {
		if errors.Is(err, errNotPortable) {
			notPortable = append(notPortable, launches[i].Key)
		} else if err != nil {
			return nil, err
		}
	}
	return notPortable, nil
}

// compile compiles a launch once, however many want it.
func (c *Compilers) compile(ctx context.Context, l launch) error {
	entry, _ := c.outcomes.LoadOrStore(fmt.Sprint(l.Key, " ", l.MaxShared), &outcome{turn: make(chan struct{}, 1)})
	o := entry.(*outcome)
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !o.known {
		o.err = c.run(ctx, l)
		o.known = o.err == nil || isRejection(o.err) || errors.Is(o.err, errNotPortable)
	}
	return o.err
}

// run blames a launch for a crash or a timeout only when it happens again in a fresh compiler.
func (c *Compilers) run(ctx context.Context, l launch) error {
	var compiler *process
	select {
	case compiler = <-c.idle:
		defer func() { c.idle <- compiler }()
	case <-ctx.Done():
		return ctx.Err()
	}
	answer, err := compiler.Call(ctx, compileTimeout, l)
	if err != nil {
		answer, err = compiler.Call(ctx, compileTimeout, l)
	}
	switch {
	case errors.Is(err, child.ErrTimeout):
		return &plan.Rejection{Failure: plan.FailTimeout, Detail: "compiling: " + err.Error()}
	case errors.Is(err, child.ErrCrashed):
		return &plan.Rejection{Failure: plan.FailCompile, Detail: "compiling: " + err.Error()}
	case err != nil:
		return fmt.Errorf("compiling: %w", err)
	case answer.Fault == faultNotPortable:
		return errNotPortable
	case answer.Fault != "":
		return fmt.Errorf("compiling: %w", answer.err())
	case len(answer.Readings) > 0:
		return answer.Readings[0].rejection()
	}
	c.compiled.Add(1)
	return nil
}

func isRejection(err error) bool {
	_, rejected := errors.AsType[*plan.Rejection](err)
	return rejected
}
