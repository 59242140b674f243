package tuning

import (
	"slices"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/tuner"
)

func TestPythonProblemsFillTheCores(t *testing.T) {
	python := &manifest.Kernel{Python: &manifest.PythonSource{}}
	for _, c := range []struct {
		kernel                    *manifest.Kernel
		problems, parallel, batch int
	}{
		{kernel: python, problems: 1, parallel: 1, batch: 16},
		{kernel: python, problems: 4, parallel: 4, batch: 8},
		{kernel: python, problems: 18, parallel: 18, batch: 2},
		{kernel: python, problems: 36, parallel: 18, batch: 2},
		{kernel: &manifest.Kernel{}, problems: 18, parallel: 16, batch: 0},
	} {
		task := &tuner.Task{Instance: &manifest.Instance{Kernel: c.kernel}}
		r := &Run{Tasks: slices.Repeat([]*tuner.Task{task}, c.problems)}
		r.Options = tuner.Options{Cores: 16, Parallel: 16}
		r.fillCoresForPython()
		if r.Options.Parallel != c.parallel || task.Batch != c.batch {
			t.Errorf("%d problems run %d at a time, in batches of at least %d", c.problems, r.Options.Parallel, task.Batch)
		}
	}
}
