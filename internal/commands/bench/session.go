// Package bench does the work of `tuna verify` and `tuna bench`: it checks chosen configs on one
// card, and times them as nvbench does, beside cuBLAS and the read floor. All that is compared is
// sampled in the same rounds, so that a drifting clock slows each alike.
package bench

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/backends"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// Request says which configs to run, and where.
type Request struct {
	// Configs says which are wanted, and holds the jobs of --shapes. Open fills in its GPU and Stored.
	Configs selection.Request
	Store   string
	GPU     string // the card's name, index or UUID
	As      string // unless empty, problems take the code paths and limits of this known card

	// Note is told what a user should know along the way.
	Note func(format string, args ...any)
}

// Session is one card, and the problems to run on it.
type Session struct {
	Device   cuda.Device
	As       string // the full name of the card of Request.As
	Problems []*selection.Problem

	card    *evaluate.Card
	backend evaluate.Backend
	note    func(format string, args ...any)
}

// Open checks all that needs no GPU before it looks for one. The caller closes the session.
func Open(ctx context.Context, r Request) (*Session, error) {
	if err := selection.CheckTyped(shapes.Kernels(r.Configs.Jobs), r.Configs.Typed); err != nil {
		return nil, err
	}
	if err := r.readStore(); err != nil {
		return nil, err
	}
	s := &Session{note: r.Note}
	target, err := s.chooseCard(r)
	if err != nil {
		return nil, err
	}
	r.Configs.GPU = target
	s.Problems, err = selection.Build(r.Configs)
	if err != nil {
		return nil, err
	}
	var used []*manifest.Kernel
	for _, p := range s.Problems {
		used = append(used, p.Kernel)
		for _, note := range p.Notes {
			s.note("%v: %s", p, note)
		}
	}
	s.card = evaluate.NewCard(s.Device)
	on := backends.Target{Driver: s.Device.Driver, Kinds: []gpus.Spec{evaluate.Spec(s.Device)}, Cards: []*evaluate.Card{s.card}}
	s.backend, err = backends.Open(ctx, used, on)
	if err != nil {
		return nil, err
	}
	s.noteOtherToolchains()
	return s, nil
}

func (s *Session) noteOtherToolchains() {
	for _, p := range s.Problems {
		if now := s.backend.Toolchain(p.Kernel); p.Kernel.Python != nil && p.Toolchain != "" && p.Toolchain != now {
			s.note("%v: its winner is stale: it was tuned with %s, and this is %s", p, p.Toolchain, now)
		}
	}
}

// Close stops the session's compilers.
func (s *Session) Close() { s.backend.Close() }

// readStore fills in the stored problems, unless the request can do without them.
func (r *Request) readStore() error {
	configs := &r.Configs
	if configs.Jobs != nil && !configs.Winners {
		return nil
	}
	if _, err := os.Stat(r.Store); errors.Is(err, fs.ErrNotExist) {
		if configs.Jobs != nil && len(configs.Typed) > 0 {
			return nil
		}
		return input.Errorf("there is no store at %s: run tuna tune first, or give --shapes and --config default", r.Store)
	}
	store, err := paramstore.Open(r.Store, paramstore.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer store.Close()
	configs.Stored, err = store.Problems()
	return err
}

// chooseCard sets the session's device, and returns the kind of card that problems are bound to.
func (s *Session) chooseCard(r Request) (gpus.Spec, error) {
	other, known := gpus.Find(r.As)
	if r.As != "" && !known {
		return gpus.Spec{}, input.Errorf("--as: unknown GPU %q; %s", r.As, input.Hint(r.As, gpus.ShortNames()))
	}
	devices, err := evaluate.Choose(r.GPU)
	if err != nil {
		return gpus.Spec{}, err
	}
	if len(devices) > 1 {
		return gpus.Spec{}, input.Errorf("--gpu %s chooses %d cards, and this command runs on one", r.GPU, len(devices))
	}
	s.Device = devices[0]
	s.note("using GPU %d: %s", s.Device.Index, s.Device.Name)
	present := evaluate.Spec(s.Device)
	if r.As == "" {
		return present, nil
	}
	if err := selection.CanRunAs(present, other); err != nil {
		return gpus.Spec{}, err
	}
	s.As = other.Name
	s.note("running the code paths of %s (sm_%d), under its limits", other.Name, other.Arch)
	return other, nil
}
