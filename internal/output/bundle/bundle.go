// Package bundle writes what production runs with the driver alone: a zip of cubins, and a
// description of their launches in which the sizes stay symbolic. docs/bundles.md has the format.
package bundle

import (
	"archive/zip"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Item is a winner.
type Item struct {
	GPU     gpus.Spec
	Kernel  *manifest.Kernel
	Problem rules.Values
	Config  rules.Values
	TimeUS  float64
}

type description struct {
	Version int    `json:"version"`
	NVRTC   string `json:"nvrtc"`
	NVCC    string `json:"nvcc,omitempty"`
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
	files, err := compileAll(ctx, pool, families)
	if err != nil {
		return err
	}
	files["bundle.json"], err = json.Marshal(newDescription(pool, families))
	if err != nil {
		return err
	}
	return archive(w, files)
}

func archive(w io.Writer, files map[string][]byte) error {
	fixedTime := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // so that the bytes do not depend on the day
	z := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := z.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: fixedTime})
		if err != nil {
			return err
		}
		if _, err := file.Write(files[name]); err != nil {
			return err
		}
	}
	return z.Close()
}
