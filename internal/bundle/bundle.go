// Package bundle writes what production runs with the driver alone: a zip of cubins, and a
// description of their launches in which the sizes stay symbolic. docs/bundles.md has the format.
package bundle

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

const version = 1

// Item is a winner.
type Item struct {
	GPU             gpus.Spec
	Kernel          *kernels.Kernel
	Problem, Config rules.Values
	TimeUS          float64
}

type description struct {
	Version int    `json:"version"`
	NVRTC   string `json:"nvrtc"`
	// MinDriver is in the units of cuDriverGetVersion. A cubin loads on any driver of its major version.
	MinDriver cuda.Version `json:"min_driver"`
	Families  []*family    `json:"families"`
}

// Write writes a bundle of the items, and of the default configs that serve other sizes. The same
// items and NVRTC give the same bytes, in whatever order they come.
func Write(ctx context.Context, w io.Writer, pool *compile.Pool, items []Item) error {
	families, err := describe(items)
	if err != nil {
		return err
	}
	files, err := link(ctx, pool, families)
	if err != nil {
		return err
	}
	d := description{version, pool.NVRTC.Version.String(), pool.NVRTC.Version / 1000 * 1000, families}
	if files["bundle.json"], err = json.Marshal(d); err != nil {
		return err
	}
	return archive(w, files)
}

// link compiles every program, and returns the cubins by file name. A program for sizes that
// nobody tuned may fail to compile, and is then left out.
func link(ctx context.Context, pool *compile.Pool, families []*family) (map[string][]byte, error) {
	var lock sync.Mutex
	files := map[string][]byte{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4 * runtime.GOMAXPROCS(0)) // many only wait for a cubin that they share
	for _, f := range families {
		for _, p := range slices.Concat(f.Packings, f.Programs) {
			group.Go(func() error {
				launches := make([]plan.Launch, len(p.Launches))
				for i, l := range p.Launches {
					launches[i] = plan.Launch{Unit: l.Unit, Entry: l.Entry}
				}
				_, err := pool.Link(ctx, f.Arch, launches)
				if rejection := new(compile.Rejection); !p.needed && errors.As(err, &rejection) {
					p.Legal, p.Launches = []kernels.Condition{{Name: "it does not compile for these sizes", Test: false}}, p.Launches[:0]
					return nil
				} else if err != nil {
					return fmt.Errorf("compiling %s for sm_%d: %w", f.Kernel, f.Arch, err)
				}
				lock.Lock()
				defer lock.Unlock()
				for i, l := range launches {
					sum := sha256.Sum256(l.Cubin)
					name := fmt.Sprintf("cubins/%x.cubin", sum[:10])
					files[name], p.Launches[i].Cubin, p.Launches[i].Symbol = l.Cubin, name, l.Symbol
				}
				return nil
			})
		}
	}
	return files, group.Wait()
}

func archive(w io.Writer, files map[string][]byte) error {
	z := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := z.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)})
		if err != nil {
			return err
		}
		if _, err := file.Write(files[name]); err != nil {
			return err
		}
	}
	return z.Close()
}
