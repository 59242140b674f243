package main

import (
	"errors"
	"io/fs"
	"os"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/lineup"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// cardSession is what verify and bench work with: one card, and the problems to run on it.
type cardSession struct {
	device   cuda.Device
	pool     *compile.Pool
	problems []*lineup.Problem
}

// openCard checks all that needs no GPU before it looks for one. Unless `as` is empty, problems are
// bound to the card of that name. The caller closes the pool.
func (a *app) openCard(c common, request lineup.Request, as string) (*cardSession, error) {
	if err := a.readLineup(c, &request); err != nil {
		return nil, err
	}
	other, known := gpus.Find(as)
	if as != "" && !known {
		return nil, input.Errorf("--as: unknown GPU %q; %s", as, input.Hint(as, gpus.ShortNames()))
	}
	devices, err := rig.Choose(c.gpu)
	if err != nil {
		return nil, err
	} else if len(devices) > 1 {
		return nil, input.Errorf("--gpu %s chooses %d cards, and this command runs on one", c.gpu, len(devices))
	}
	s := &cardSession{device: devices[0]}
	a.note("using GPU %d: %s", s.device.Index, s.device.Name)
	if request.GPU = rig.Spec(s.device); as != "" {
		if err := lineup.CanStandIn(request.GPU, other); err != nil {
			return nil, err
		}
		request.GPU = other
		a.note("running the code paths of %s (sm_%d), under its limits", other.Name, other.Arch)
	}
	if s.problems, err = lineup.Build(request); err != nil {
		return nil, err
	}
	for _, p := range s.problems {
		for _, note := range p.Notes {
			a.note("%v: %s", p, note)
		}
	}
	s.pool, err = a.openPool(s.device.Driver, s.device.Arch)
	return s, err
}

// readLineup fills in a request's jobs and stored problems.
func (a *app) readLineup(c common, request *lineup.Request) error {
	if c.shapes == "" && len(c.sets) > 0 {
		return input.Errorf("--set needs --shapes")
	} else if c.shapes != "" {
		file, err := a.loadShapes(c)
		if err != nil {
			return err
		}
		var used []*kernels.Kernel
		for _, job := range file.Jobs {
			used = append(used, job.Kernel)
		}
		if err := lineup.CheckTyped(used, request.Typed); err != nil {
			return err
		}
		request.Jobs = file.Jobs
	}
	_, err := os.Stat(c.db)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case c.shapes != "" && (!request.Winners || absent && len(request.Typed) > 0):
		return nil
	case absent:
		return input.Errorf("there is no store at %s: run tuna tune first, or give --shapes and --config default", c.db)
	}
	store, err := paramstore.Open(c.db, paramstore.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer store.Close()
	request.Stored, err = store.Problems()
	return err
}

func lineupSubject(p *lineup.Problem) subject {
	return subject{Name: p.Name, Kernel: p.Kernel.Name, Count: p.Count, Problem: p.Problem}
}
