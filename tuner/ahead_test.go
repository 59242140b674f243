package tuner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuna-autotuner/tuna/paramstore"
)

const testCores = 16

// slowCompiler is a script whose configs must be compiled first, on a clock that synctest keeps.
// The parameter z is not compiled in.
type slowCompiler struct {
	*script
	cores        chan struct{}
	defaultTakes time.Duration // beyond the usual

	lock    sync.Mutex
	rng     *rand.Rand
	cached  map[string]chan struct{}
	busyFor time.Duration
}

func (s *slowCompiler) Code(config Values) string { return fmt.Sprint(config["x"], " ", config["y"]) }

func (s *slowCompiler) Compile(ctx context.Context, config Values) {
	s.lock.Lock()
	done, begun := s.cached[s.Code(config)]
	if !begun {
		done = make(chan struct{})
		s.cached[s.Code(config)] = done
	}
	takes := time.Duration(400+s.rng.IntN(800)) * time.Millisecond
	if s.Code(config) == "0 0" { // the default config
		takes += s.defaultTakes
	}
	s.lock.Unlock()
	if begun {
		<-done
		return
	}
	defer close(done)
	s.cores <- struct{}{}
	defer func() { <-s.cores }()
	select {
	case <-ctx.Done():
	case <-time.After(takes):
		s.lock.Lock()
		defer s.lock.Unlock()
		s.busyFor += takes
	}
}

func (s *slowCompiler) Try(ctx context.Context, t *Task, configs []Values, bestUS float64) ([]Reading, error) {
	var compiling sync.WaitGroup
	for _, config := range configs {
		compiling.Go(func() { s.Compile(ctx, config) })
	}
	compiling.Wait()
	return s.script.Try(ctx, t, configs, bestUS)
}

type compiledRun struct {
	Result
	tried     []string
	took      time.Duration
	coresBusy float64
	ended     paramstore.Ending
}

// tuneCompiled tunes one problem. delays seeds how long each compilation takes.
func tuneCompiled(t *testing.T, o Options, ahead bool, delays uint64) compiledRun {
	return tuneCompiledWith(t, o, ahead, delays, func(*slowCompiler, *Options) {})
}

func tuneCompiledWith(t *testing.T, o Options, ahead bool, delays uint64, change func(*slowCompiler, *Options)) (run compiledRun) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowCompiler{
			script: &script{us: bowl},
			cores:  make(chan struct{}, testCores),
			rng:    rand.New(rand.NewPCG(delays, 0)),
			cached: map[string]chan struct{}{},
		}
		task := grid(1, 40, 40, 10)
		if ahead {
			task.Compiler = s
		}
		o.Parallel = testCores
		change(s, &o)
		began := time.Now()
		f := newFixture(t)
		run.Result = f.tuneOn([]Card{{Evaluator: s, GPU: testGPU}}, o, task)[0]
		run.ended = f.stored(task).Ended
		run.took = time.Since(began)
		run.coresBusy = s.busyFor.Seconds() / run.took.Seconds()
		for _, c := range s.tries {
			run.tried = append(run.tried, c.config.String())
		}
	})
	return run
}

func TestAhead_OneProblemFillsTheCores(t *testing.T) {
	o := Options{Cores: testCores}
	batches, ahead := tuneCompiled(t, o, false, 1), tuneCompiled(t, o, true, 1)
	if ahead.coresBusy < 10 || ahead.took > batches.took/2 || ahead.Winner.TimeUS > batches.Winner.TimeUS {
		t.Errorf("%.1f cores were busy, and %g µs took %v, against %g µs in %v",
			ahead.coresBusy, ahead.Winner.TimeUS, ahead.took, batches.Winner.TimeUS, batches.took)
	}
	if again := tuneCompiled(t, Options{Cores: 2}, true, 2); !slices.Equal(again.tried, ahead.tried) {
		t.Error("the search depends on the cores, or on when compilations end")
	}
}

func TestAhead_ABudgetOfTrialsIsSpentAsOnOneCore(t *testing.T) {
	alone := tuneCompiled(t, Options{Cores: 1, Trials: 62}, true, 1)
	ahead := tuneCompiled(t, Options{Cores: testCores, Trials: 62}, true, 1)
	if len(ahead.tried) != 62 || !slices.Equal(ahead.tried, alone.tried) || ahead.took >= alone.took {
		t.Errorf("in %v it tried\n%q\nand on one core, in %v,\n%q", ahead.took, ahead.tried, alone.took, alone.tried)
	}
}

func TestAhead_ABudgetHoldsForAWalk(t *testing.T) {
	if run := tuneCompiled(t, Options{Cores: testCores, Trials: 70, Strategy: "random"}, true, 1); run.Trials != 70 {
		t.Errorf("it made %d trials", run.Trials)
	}
}

func TestAhead_UnderADeadlineASlowCompilationDelaysNoOther(t *testing.T) {
	run := tuneCompiledWith(t, Options{Cores: testCores}, true, 1, func(s *slowCompiler, o *Options) {
		s.defaultTakes = 5 * time.Second
		o.Deadline = time.Now().Add(time.Minute)
	})
	if before := slices.Index(run.tried, "x=0 y=0 z=0"); before < 50 || run.Winner.Provisional() {
		t.Errorf("%d trials came before the default config's, and the winner is %+v", before, run.Winner)
	}
}

func TestAhead_CompilationsStartInOrderAndNoMoreThanTheCores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		compiler := &secondCompiler{begun: make(chan string, 10)}
		c := newCompilations(t.Context(), compiler, 1)
		for x := range 10 {
			c.start(Values{"x": int64(x)})
		}
		time.Sleep(2500 * time.Millisecond)
		c.stop()
		close(compiler.begun)
		var begun []string
		for code := range compiler.begun {
			begun = append(begun, code)
		}
		if !slices.Equal(begun, []string{"x=0", "x=1", "x=2"}) {
			t.Errorf("one core began %q in 2.5 s", begun)
		}
	})
}

// secondCompiler takes a second for any config.
type secondCompiler struct{ begun chan string }

func (s *secondCompiler) Code(config Values) string { return config.String() }

func (s *secondCompiler) Compile(ctx context.Context, config Values) {
	s.begun <- s.Code(config)
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}
