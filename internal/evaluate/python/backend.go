// Package python evaluates kernels that are Python files, in child processes of the user's interpreter.
//
// For each kernel and card, one host process imports the file, keeps problems' tensors on the card,
// and verifies and times calls. It does not compile. When a call reaches a Triton launch that is not in
// Triton's cache, the host describes the launch, and compilers that import only Triton put it there. A dry
// run has a host too, whose tensors hold no data. The Python side is in python/src/tuna_autotuner/worker.
package python

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Backend implements evaluate.Backend.
type Backend struct {
	python        *interpreter.Interpreter
	compilers     *Compilers
	ownsCompilers bool
	versions      map[*manifest.Kernel]string
	recorded      *manifest.Kernel // the first from a capture, whose hosts serve them all
	cards         []*evaluate.Card // none in a dry run

	mutex    sync.Mutex
	hosts    map[place]*host
	problems sync.Map // a dry run's *problem by *manifest.Instance
	watched  *runner  // for Once
}

// place is a kernel on a card, or in a dry run for a kind of card.
type place struct {
	kernel *manifest.Kernel
	card   *evaluate.Card
	kind   gpus.Spec
}

// Open imports each kernel's file, to learn the versions that its times depend on. An import can take
// many seconds, so it is made on the first of the cards, whose runner goes on with that process. With no
// cards it is made for a dry run on the first of kinds. Compilers that are given stay the caller's to close.
func Open(ctx context.Context, kernels []*manifest.Kernel, cards []*evaluate.Card, kinds []gpus.Spec, compilers *Compilers) (*Backend, error) {
	b := &Backend{versions: map[*manifest.Kernel]string{}, cards: cards, hosts: map[place]*host{}}
	b.compilers = cmp.Or(compilers, &Compilers{})
	b.ownsCompilers = compilers == nil
	ofProgram := ""
	if at := slices.IndexFunc(kernels, isRecorded); at >= 0 {
		b.recorded = kernels[at]
		ofProgram = b.recorded.Recorded().Interpreter
	}
	python, err := findInterpreter(ofProgram)
	if err != nil {
		return nil, err
	}
	b.python = python
	for _, k := range kernels {
		if isRecorded(k) && k != b.recorded {
			b.versions[k] = b.versions[b.recorded]
			continue
		}
		first := place{kernel: k, kind: kinds[0]}
		if len(cards) > 0 {
			first = place{kernel: k, card: cards[0]}
		}
		b.versions[k], err = b.host(first).startInTurn(ctx)
		if err != nil {
			b.Close()
			return nil, err
		}
	}
	b.compilers.start(python) // the hosts have taken their share of memory by now
	return b, nil
}

func isRecorded(k *manifest.Kernel) bool { return k.Recorded() != nil }

// host returns the host for a place. Its process starts when it is first needed.
func (b *Backend) host(at place) *host {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if isRecorded(at.kernel) {
		at.kernel = b.recorded
	}
	if b.hosts[at] != nil {
		return b.hosts[at]
	}
	h := &host{kernel: at.kernel, compilers: b.compilers, card: at.card}
	h.process = process{Program: b.python.Program("host")}
	if at.card == nil {
		h.card = evaluate.NewCard(cuda.Device{}) // only for taking turns
		h.settings = loadRequest{Purpose: toDryRun, Card: at.kind}
		h.process.Environment = []string{interpreter.NoGPU}
	} else {
		h.settings = loadRequest{Purpose: toTime, L2: at.card.Device.L2}
		h.process.Environment = []string{onlyVisible(at.card.Device)}
	}
	if isRecorded(at.kernel) {
		h.process.Environment = append(h.process.Environment, noInterpreting)
	}
	b.hosts[at] = h
	return h
}

// onlyVisible makes a device a child's cuda:0. It uses no UUID unless the user has, since engines read the variable as numbers.
func onlyVisible(d cuda.Device) string {
	const variable = "CUDA_VISIBLE_DEVICES"
	if visible := strings.Split(os.Getenv(variable), ","); visible[0] != "" && d.Index < len(visible) {
		return variable + "=" + strings.TrimSpace(visible[d.Index])
	}
	return fmt.Sprint(variable, "=", d.Index)
}

// Toolchain names the versions of Triton, PyTorch and whatever the file imports kernels from.
func (b *Backend) Toolchain(k *manifest.Kernel) string { return b.versions[k] }

// CompileSetup has nothing to compile: setup and the reference run only on a card.
func (b *Backend) CompileSetup(context.Context, int, *manifest.Instance) error { return nil }

// Compile compiles a config's Triton launches in a dry run. With a card it does nothing, because there
// only the card's host knows what a call launches, and its runner compiles ahead by itself.
func (b *Backend) Compile(
	ctx context.Context, _ int, in *manifest.Instance, config rules.Values,
) (most plan.Resources, _ error) {
	if len(b.cards) > 0 {
		return most, nil
	}
	p, err := problemOf(&b.problems, in)
	if err != nil {
		return most, err
	}
	if err := p.check(config); err != nil {
		return most, err
	}
	answer, err := b.host(place{kernel: in.Kernel, kind: in.GPU}).run(ctx, p, runRequest{Configs: []values{values(config)}})
	if err != nil {
		return most, err
	}
	for _, uses := range answer.Readings[0].Uses {
		most = most.Max(uses)
	}
	return most, answer.Readings[0].rejection()
}

// Compiled counts the launches that were not in Triton's cache.
func (b *Backend) Compiled() int64 { return b.compilers.compiled.Load() }

// Once verifies a config with a single launch. Profilers and sanitizers follow it into the child process.
// It runs on the first card, and is called from one goroutine.
func (b *Backend) Once(ctx context.Context, _ cuda.Device, in *manifest.Instance, config rules.Values) (plan.Reading, error) {
	if b.watched == nil {
		b.watched = b.newRunner(b.cards[0])
	}
	r := b.watched
	p, err := r.prepare(ctx, in)
	if err != nil {
		return plan.Reading{}, err
	}
	return r.one(ctx, p, config, runRequest{Launches: 1})
}

// NewRunner returns a card's runner.
func (b *Backend) NewRunner(card *evaluate.Card) evaluate.Runner { return b.newRunner(card) }

func (b *Backend) newRunner(card *evaluate.Card) *runner {
	r := &runner{card: card, hosts: map[*manifest.Kernel]*host{}}
	for k := range b.versions {
		r.hosts[k] = b.host(place{kernel: k, card: card})
	}
	return r
}

// Close ends every process.
func (b *Backend) Close() {
	for _, h := range b.hosts {
		h.close()
	}
	if b.ownsCompilers {
		b.compilers.Close()
	}
}
