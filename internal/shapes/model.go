package shapes

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// Layer is the same text for jobs that differ only in their batch size and attributes.
func Layer(name string, count int64, kernel string, r *rules.Rules, problem rules.Values) string {
	sizes := rules.Values{}
	for i, d := range r.Dimensions {
		if i > 0 {
			sizes[d.Name] = problem[d.Name]
		}
	}
	return fmt.Sprintf("%q %d %q %s", name, count, kernel, sizes)
}

// Layers returns the file's distinct layers, sorted.
func (f *File) Layers() []string {
	var layers []string
	for _, job := range f.Jobs {
		layers = append(layers, Layer(job.Name, job.Count, job.Kernel.Name, job.Kernel.Rules, job.Problem))
	}
	slices.Sort(layers)
	return slices.Compact(layers)
}

// Model identifies the file in a store.
func (f *File) Model() paramstore.Model {
	layers := f.Layers()
	sum := sha256.Sum256(fmt.Append(nil, layers))
	return paramstore.Model{Name: f.Name, Layers: len(layers), Hash: fmt.Sprintf("%.4x", sum)}
}
