// Package compile turns units into cubins on every core, and keeps them in a cache on disk.
//
// Compilers are processes and not threads: those scale on any NVRTC, survive its crashes, and can
// be killed at a deadline.
package compile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tuna-autotuner/tuna/internal/child"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/plan"
)

// Rejection is a failure that is the config's own, and would happen again.
type Rejection struct {
	Failure plan.Failure
	Detail  string
}

func (r *Rejection) Error() string { return r.Detail }

// Pool compiles with one NVRTC. It is safe for concurrent use.
type Pool struct {
	NVRTC   *cuda.NVRTC
	Timeout time.Duration // for one compilation, not counting its wait for a core
	Options []string      // added to every unit's

	folder   string
	idle     chan *child.Process[request, response]
	turns    sync.Map // a lock for each key, so that a unit is compiled once however many want it
	compiled atomic.Int64
}

// NewPool returns a pool whose cache is $TUNA_CACHE, or else in the user's cache folder.
func NewPool(nvrtc *cuda.NVRTC) (*Pool, error) {
	base, _ := os.UserCacheDir()
	folder := cmp.Or(os.Getenv("TUNA_CACHE"), filepath.Join(cmp.Or(base, ".cache"), "tuna"))
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, fmt.Errorf("making the cubin cache (TUNA_CACHE moves it): %w", err)
	}
	p := &Pool{NVRTC: nvrtc, Timeout: 2 * time.Minute, folder: folder, idle: make(chan *child.Process[request, response], runtime.GOMAXPROCS(0))}
	for range cap(p.idle) {
		p.idle <- &child.Process[request, response]{Role: role}
	}
	return p, nil
}

// Close ends the compilers, once they are idle.
func (p *Pool) Close() {
	var stopping sync.WaitGroup
	for range cap(p.idle) {
		stopping.Go((<-p.idle).Stop)
	}
	stopping.Wait()
}

// Compiled returns how many units were compiled and not found in the cache.
func (p *Pool) Compiled() int64 { return p.compiled.Load() }

// Link fills in the cubin and symbol of each launch, compiled for arch, and returns what each uses.
func (p *Pool) Link(ctx context.Context, arch int, launches []plan.Launch) ([]Resources, error) {
	used := make([]Resources, len(launches))
	for i := range launches {
		l := &launches[i]
		program, err := p.compile(ctx, p.request(arch, l.Unit))
		if err != nil {
			return nil, err
		}
		if l.Symbol, used[i], err = find(program, l.Entry); err != nil {
			return nil, &Rejection{plan.FailCompile, l.Unit.Source.Name + ": " + err.Error()}
		}
		l.Cubin, l.Unit = program.Cubin, nil
	}
	return used, nil
}

func (p *Pool) request(arch int, unit *plan.Unit) request {
	options := slices.Concat([]string{fmt.Sprintf("-arch=sm_%d%s", arch, unit.Suffix), "--ptxas-options=-v"}, unit.Options, p.Options)
	if p.NVRTC.Version < 12040 {
		options = slices.DeleteFunc(options, func(o string) bool { return o == "--minimal" })
	}
	// A hit in NVRTC's own cache comes without the log that names the kernels.
	if p.NVRTC.Version >= 12090 {
		options = append(options, "--no-cache")
	}
	return request{p.NVRTC.Path, unit.Source, options, unit.Instance}
}

func (p *Pool) compile(ctx context.Context, r request) (cuda.Program, error) {
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %s %q %q", p.NVRTC.Version, r.Source.Hash, r.Options, r.Instances)))
	turn, _ := p.turns.LoadOrStore(key, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()

	file := filepath.Join(p.folder, key[:40])
	if program, ok := load(file); ok {
		return program, nil
	}
	program, err := p.run(ctx, r)
	if err == nil {
		save(file, program)
	}
	return program, err
}

// run blames a unit for a crash or a timeout only when it happens again in a fresh compiler.
func (p *Pool) run(ctx context.Context, r request) (cuda.Program, error) {
	var compiler *child.Process[request, response]
	select {
	case compiler = <-p.idle:
		defer func() { p.idle <- compiler }()
	case <-ctx.Done():
		return cuda.Program{}, ctx.Err()
	}
	reply, err := compiler.Call(ctx, p.Timeout, r)
	if err != nil {
		reply, err = compiler.Call(ctx, p.Timeout, r)
	}
	switch {
	case errors.Is(err, child.ErrTimeout):
		return cuda.Program{}, &Rejection{plan.FailTimeout, "compiling: " + err.Error()}
	case errors.Is(err, child.ErrCrashed):
		return cuda.Program{}, &Rejection{plan.FailCompile, "compiling: " + err.Error()}
	case err != nil:
		return cuda.Program{}, fmt.Errorf("compiling: %w", err)
	case reply.Error != "":
		return cuda.Program{}, errors.New(reply.Error)
	case len(reply.Program.Cubin) == 0:
		return cuda.Program{}, &Rejection{plan.FailCompile, errorsIn(reply.Program.Log)}
	}
	p.compiled.Add(1)
	return reply.Program, nil
}

// A cache file starts with its checksum. One that is damaged, half written or could not be written
// costs only a compilation, so neither load nor save reports errors.
func load(file string) (program cuda.Program, ok bool) {
	data, _ := os.ReadFile(file)
	if len(data) < sha256.Size || sha256.Sum256(data[sha256.Size:]) != [sha256.Size]byte(data) {
		return program, false
	}
	err := gob.NewDecoder(bytes.NewReader(data[sha256.Size:])).Decode(&program)
	return program, err == nil
}

func save(file string, program cuda.Program) {
	var body bytes.Buffer
	if gob.NewEncoder(&body).Encode(program) == nil {
		sum := sha256.Sum256(body.Bytes())
		_ = os.WriteFile(file, append(sum[:], body.Bytes()...), 0o644)
	}
}
