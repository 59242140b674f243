package shapes

import (
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// Parse returns the jobs of a shapes file that is already in memory. Errors call it name.
func Parse(name string, text []byte) ([]Job, error) {
	root, err := yamlnode.Parse(name, text)
	if err != nil {
		return nil, err
	}
	r, err := newReader(nil)
	if err != nil {
		return nil, err
	}
	if _, err := r.read(root); err != nil {
		return nil, err
	}
	return r.jobs()
}

// Kernels returns each job's kernel.
func Kernels(jobs []Job) []*manifest.Kernel {
	var all []*manifest.Kernel
	for _, job := range jobs {
		all = append(all, job.Kernel)
	}
	return all
}
