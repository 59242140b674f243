package shapes

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// layer is the same text for jobs that differ only in their batch size and attributes.
func (j Job) layer() string {
	sizes := rules.Values{}
	for i, d := range j.Kernel.Rules.Dimensions {
		if i > 0 {
			sizes[d.Name] = j.Problem[d.Name]
		}
	}
	return fmt.Sprintf("%q %d %q %s", j.Name, j.Count, j.Kernel.Name, sizes)
}

// layers returns the file's distinct layers, sorted.
func (f *File) layers() []string {
	var layers []string
	for _, job := range f.Jobs {
		layers = append(layers, job.layer())
	}
	slices.Sort(layers)
	return slices.Compact(layers)
}

// Model identifies the file in a store.
func (f *File) Model() paramstore.Model {
	layers := f.layers()
	sum := sha256.Sum256(fmt.Append(nil, layers))
	return paramstore.Model{Name: f.Name, Layers: len(layers), Hash: fmt.Sprintf("%.4x", sum)}
}
