package tuning

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/tuner"
)

// compileAhead lets the CUDA tasks use spare cores. A Python kernel's launches are known only once
// it runs, so its batches are widened instead.
func (r *Run) compileAhead() {
	for _, task := range r.Tasks {
		if in := task.Instance; in != nil && in.Kernel.Python == nil {
			task.Compiler = cudaCompiler{backend: r.backend, instance: in}
		}
	}
}

type cudaCompiler struct {
	backend  evaluate.Backend
	instance *manifest.Instance
}

func (c cudaCompiler) Code(config tuner.Values) string { return c.instance.Code(config) }

func (c cudaCompiler) Compile(ctx context.Context, config tuner.Values) {
	_, _ = c.backend.Compile(ctx, c.instance.GPU.Arch, c.instance, config)
}
