// Package compile turns units into cubins on every core, and keeps them in a cache on disk.
//
// Compilers are processes and not threads: those scale on any NVRTC, survive its crashes, and can
// be killed at a deadline.
package compile

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// The first versions of NVRTC that know an option.
const (
	minimalSince cuda.Version = 12040
	noCacheSince cuda.Version = 12090
)

type process = child.Process[request, response]

// Pool compiles with one NVRTC and at most one nvcc. It is safe for concurrent use.
type Pool struct {
	NVRTC   *cuda.NVRTC
	NVCC    *cuda.NVCC    // nil until UseNVCC, which units for nvcc need
	Timeout time.Duration // for one compilation, not counting its wait for a core
	Options []string      // added to every unit's

	cache    cubinCache
	idle     chan *process
	locks    sync.Map // a semaphore for each cache key, so that a unit is compiled once however many want it
	rejected sync.Map // *plan.Rejection by cache key, so that a unit also fails only once in a run
	compiled atomic.Int64
}

// NewPool returns a pool that keeps its cubins in tuna's cache. It has a
// compiler for each core, which starts when it is first needed.
func NewPool(nvrtc *cuda.NVRTC) (*Pool, error) {
	cache, err := openCache()
	if err != nil {
		return nil, err
	}
	idle := make(chan *process, runtime.GOMAXPROCS(0))
	for range cap(idle) {
		idle <- &process{Program: child.Copy(role)}
	}
	return &Pool{NVRTC: nvrtc, Timeout: 2 * time.Minute, cache: cache, idle: idle}, nil
}

// UseNVCC finds an nvcc for the units that ask for one. Call it before the pool is shared.
func (p *Pool) UseNVCC(ctx context.Context, driver cuda.Version, archs ...int) (err error) {
	if p.NVCC == nil {
		p.NVCC, err = cuda.FindNVCC(ctx, driver, archs...)
	}
	return err
}

// Version names the version of one of the compilers, as a store records it.
func (p *Pool) Version(nvcc bool) string {
	if nvcc {
		return "nvcc " + p.NVCC.Version.String()
	}
	return p.NVRTC.Version.String()
}

// Close ends the compilers, once they are idle.
func (p *Pool) Close() {
	var stopping sync.WaitGroup
	for range cap(p.idle) {
		compiler := <-p.idle
		stopping.Go(compiler.Stop)
	}
	stopping.Wait()
}

// Compiled returns how many units were compiled and not found in the cache.
func (p *Pool) Compiled() int64 { return p.compiled.Load() }

// Link fills in the cubin and symbol of each launch, compiled for arch, and returns what each uses.
func (p *Pool) Link(ctx context.Context, arch int, launches []plan.Launch) ([]Resources, error) {
	used := make([]Resources, len(launches))
	for i := range launches {
		launch := &launches[i]
		if launch.Unit.NVCC && p.NVCC == nil {
			return nil, errors.New("the kernel needs nvcc, and the pool has none")
		}
		program, err := p.compile(ctx, p.request(arch, launch.Unit))
		if err != nil {
			return nil, err
		}
		launch.Symbol, used[i], err = findEntry(program, launch.Entry)
		if err != nil {
			return nil, &plan.Rejection{Failure: plan.FailCompile, Detail: launch.Unit.Source.Name + ": " + err.Error()}
		}
		launch.Cubin = program.Cubin
		launch.Unit = nil // the source need not travel to the worker
	}
	return used, nil
}

func (p *Pool) request(arch int, unit *plan.Unit) request {
	target := fmt.Sprintf("-arch=sm_%d%s", arch, unit.Suffix)
	// With -v, the log names the kernels and what they use.
	options := slices.Concat([]string{target, "--ptxas-options=-v"}, unit.Options, p.Options)
	if unit.NVCC {
		return request{NVCC: p.NVCC, Source: unit.Source, Options: options, Instances: unit.Instance}
	}
	if p.NVRTC.Version < minimalSince {
		options = slices.DeleteFunc(options, func(option string) bool { return option == "--minimal" })
	}
	// A hit in NVRTC's own cache comes without that log.
	if p.NVRTC.Version >= noCacheSince {
		options = append(options, "--no-cache")
	}
	return request{Library: p.NVRTC.Path, Source: unit.Source, Options: options, Instances: unit.Instance}
}

func (p *Pool) compile(ctx context.Context, r request) (cuda.Program, error) {
	key := cacheKey(p.NVRTC.Version, r)
	entry, _ := p.locks.LoadOrStore(key, semaphore.NewWeighted(1))
	lock := entry.(*semaphore.Weighted)
	// Whoever holds it may have a later deadline, or none.
	if err := lock.Acquire(ctx, 1); err != nil {
		return cuda.Program{}, fmt.Errorf("compiling: %w", err)
	}
	defer lock.Release(1)

	if program, ok := p.cache.load(key); ok {
		return program, nil
	}
	if rejection, ok := p.rejected.Load(key); ok {
		return cuda.Program{}, rejection.(*plan.Rejection)
	}
	reply, err := p.send(ctx, r)
	if err := compileError(r, reply, err); err != nil {
		if rejection, ok := errors.AsType[*plan.Rejection](err); ok {
			p.rejected.Store(key, rejection)
		}
		return cuda.Program{}, err
	}
	p.compiled.Add(1)
	p.cache.save(key, reply.Program)
	return reply.Program, nil
}

// send waits for an idle compiler. A crash or a timeout may not be the unit's doing, so the unit
// then gets a second try in a fresh process.
func (p *Pool) send(ctx context.Context, r request) (response, error) {
	var compiler *process
	select {
	case compiler = <-p.idle:
		defer func() { p.idle <- compiler }()
	case <-ctx.Done():
		return response{}, ctx.Err()
	}
	reply, err := p.try(ctx, compiler, r)
	if err != nil {
		return p.try(ctx, compiler, r)
	}
	return reply, nil
}

// try compiles once. nvcc is a process of its own, and takes the compiler's place on a core.
func (p *Pool) try(ctx context.Context, compiler *process, r request) (response, error) {
	if r.NVCC == nil {
		return compiler.Call(ctx, p.Timeout, r)
	}
	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	program, err := compileWithNVCC(limited, r)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("%w (%v)", child.ErrTimeout, p.Timeout)
	}
	return response{Program: program}, err
}

// compileError returns nil for a cubin, a Rejection for what is the unit's fault, or another error.
func compileError(r request, reply response, err error) error {
	switch {
	case errors.Is(err, child.ErrTimeout):
		return &plan.Rejection{Failure: plan.FailTimeout, Detail: "compiling: " + err.Error()}
	case errors.Is(err, child.ErrCrashed):
		return &plan.Rejection{Failure: plan.FailCompile, Detail: "compiling: " + err.Error()}
	case err != nil:
		return fmt.Errorf("compiling: %w", err)
	case reply.Error != "":
		return errors.New(reply.Error)
	case len(reply.Program.Cubin) == 0:
		return &plan.Rejection{Failure: plan.FailCompile, Detail: explain(r, reply.Program.Log)}
	}
	return nil
}
