package tuning

import (
	"testing"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/tuner"
)

func TestABuiltInKernelStartsFromTheShippedPriorUnlessAskedNotTo(t *testing.T) {
	file, err := shapes.LoadBuiltin("llama70b.yaml")
	if err != nil {
		t.Fatal(err)
	}
	a6000, _ := gpus.Find("a6000")
	for _, noPrior := range []bool{false, true} {
		task := tuner.NewTask(file.Jobs[0].Kernel, file.Jobs[0].Problem, nil, a6000, "")
		r := &Run{Request: Request{NoPrior: noPrior}, Tasks: []*tuner.Task{task}}
		if err := r.predict(); err != nil || (task.Predict == nil) != noPrior {
			t.Errorf("with NoPrior %t it predicts: %t (%v)", noPrior, task.Predict != nil, err)
		}
	}
}
