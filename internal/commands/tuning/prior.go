package tuning

import (
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/prior"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

// predict has each task start from the user's prior or, for a built-in kernel, from the shipped one.
func (r *Run) predict() error {
	used := false
	for _, task := range r.Tasks {
		in := task.Instance
		if in == nil {
			continue
		}
		var learnt *prior.Kernel
		if r.Prior != nil {
			learnt = r.Prior.Kernels[in.Kernel.Name]
			used = used || learnt != nil
		}
		if isBuiltin := in.Kernel.Origin == in.Kernel.Name; learnt == nil && isBuiltin && !r.NoPrior {
			learnt = prior.Shipped().Kernels[in.Kernel.Name]
		}
		if learnt != nil {
			task.Predict = func(space *search.Space) []tuner.Values { return learnt.Predict(in, space) }
		}
	}
	if r.Prior != nil && !used && len(r.Tasks) > 0 {
		return input.Errorf("--prior has none of these problems' kernels; it has %s", strings.Join(slices.Sorted(maps.Keys(r.Prior.Kernels)), ", "))
	}
	return nil
}
