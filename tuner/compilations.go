package tuner

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// compilations is what one problem has had compiled.
type compilations struct {
	compiler Compiler
	codes    map[string]string       // by config
	asked    map[string]bool         // the code of the configs that the search has asked for
	batched  map[string]bool         // the code of the configs that have been in a batch
	started  map[string]*atomic.Bool // by code: whether its compilation has ended

	ctx      context.Context
	cancel   context.CancelFunc
	wait     sync.WaitGroup
	running  atomic.Int64 // or waiting their turn
	cores    *semaphore.Weighted
	nextTurn chan struct{} // closed when all that were started have had a core
	ended    chan struct{} // holds a token if one has ended since the last was taken
}

func newCompilations(ctx context.Context, compiler Compiler, cores int) *compilations {
	c := &compilations{
		compiler: compiler,
		codes:    map[string]string{},
		asked:    map[string]bool{},
		batched:  map[string]bool{},
		cores:    semaphore.NewWeighted(int64(cores)),
		nextTurn: make(chan struct{}),
		started:  map[string]*atomic.Bool{},
		ended:    make(chan struct{}, 1),
	}
	close(c.nextTurn)
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// code remembers its answers, since a config waits in the queue for many batches.
func (c *compilations) code(config Values) string {
	key := config.String()
	if _, known := c.codes[key]; !known {
		c.codes[key] = c.compiler.Code(config)
	}
	return c.codes[key]
}

// start compiles a config after those started before it. Only as many as there are cores reach the
// compiler at once, so that code which a trial is waiting for never queues behind them all.
func (c *compilations) start(config Values) {
	code := c.code(config)
	if c.started[code] != nil {
		return
	}
	done := new(atomic.Bool)
	c.started[code] = done
	c.running.Add(1)
	turn, nextTurn := c.nextTurn, make(chan struct{})
	c.nextTurn = nextTurn
	c.wait.Go(func() {
		<-turn
		err := c.cores.Acquire(c.ctx, 1)
		close(nextTurn)
		if err == nil {
			c.compiler.Compile(c.ctx, config)
			c.cores.Release(1)
		}
		c.running.Add(-1)
		done.Store(true)
		select {
		case c.ended <- struct{}{}:
		default:
		}
	})
}

// sortOut waits until one of the configs is compiled, or ctx ends. All of them must have been started.
func (c *compilations) sortOut(ctx context.Context, configs []Values) (ready, waiting []Values) {
	for {
		for _, config := range configs {
			if c.started[c.code(config)].Load() {
				ready = append(ready, config)
			} else {
				waiting = append(waiting, config)
			}
		}
		if len(ready) > 0 {
			return ready, waiting
		}
		select {
		case <-c.ended:
			waiting = nil
		case <-ctx.Done():
			return nil, waiting
		}
	}
}

// stop gives up what is still compiling, which nothing will try now. c may be nil.
func (c *compilations) stop() {
	if c != nil {
		c.cancel()
		c.wait.Wait()
	}
}
