package tuning

import (
	"github.com/tuna-autotuner/tuna/internal/prior"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

// predict has each task start from the user's prior or, for a built-in kernel, from the shipped one.
func (r *Run) predict() {
	for _, task := range r.Tasks {
		in := task.Instance
		if in == nil {
			continue
		}
		var learnt *prior.Kernel
		if r.Prior != nil {
			learnt = r.Prior.Kernels[in.Kernel.Name]
		}
		if isBuiltin := in.Kernel.Origin == in.Kernel.Name; learnt == nil && isBuiltin && !r.NoPrior {
			learnt = prior.Shipped().Kernels[in.Kernel.Name]
		}
		if learnt != nil {
			task.Predict = func(space *search.Space) []tuner.Values { return learnt.Predict(in, space) }
		}
	}
}
