package bundle

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

// A bundle that a new process loads gives the very bits that the tuner's worker verified.
func TestGPU_SameOutputAsTheTuner(t *testing.T) {
	devices, err := evaluate.Choose("")
	if err != nil {
		t.Skip(err)
	}
	gpu := evaluate.Spec(devices[0])
	pool := must(compile.NewPool(must(cuda.FindNVRTC(devices[0].Driver, gpu.Arch))))
	defer pool.Close()
	r := runner.New(evaluate.NewCard(devices[0]), pool)
	defer r.Close()
	k := must(kernels.Load("gemm"))
	for _, problem := range []string{"m=5 n=520 k=2080", "m=200 n=520 k=2080"} {
		t.Run(problem, func(t *testing.T) {
			in := must(k.Bind(must(k.Rules.Problem(must(rules.ParseValues(problem)))), gpu))
			item := Item{GPU: gpu, Kernel: k, Problem: in.Problem, Config: in.Default}
			item.Config = randomLegalConfig(rand.New(rand.NewPCG(3, 3)), item)
			options := runner.InspectOptions{Read: []string{"x", "weight", "scales", "y"}}
			reading, buffers, err := r.Inspect(t.Context(), in, item.Config, options)
			if err != nil || reading.Failure != "" {
				t.Fatal(item.Config, err, reading.Detail)
			}
			chosen, y := runInPython(t, pool, item, buffers)
			if chosen.String() != item.Config.String() || !bytes.Equal(y, buffers["y"]) {
				t.Errorf("the bundle ran %s, and its output is not that of %s in the tuner", chosen, item.Config)
			}
		})
	}
}

// runInPython bundles a gemm's winner, and runs it on these inputs.
func runInPython(t *testing.T, pool *compile.Pool, item Item, inputs map[string][]byte) (chosen rules.Values, y []byte) {
	folder := t.TempDir()
	path := filepath.Join(folder, "gemm.bundle")
	var file bytes.Buffer
	must(0, Write(t.Context(), &file, pool, []Item{item}))
	must(0, os.WriteFile(path, file.Bytes(), 0o644))
	for _, name := range []string{"x", "weight", "scales"} {
		must(0, os.WriteFile(filepath.Join(folder, name+".bin"), inputs[name], 0o644))
	}
	printed := output(t, python("testdata/launch.py", path, folder, "gemm", string(must(json.Marshal(item.Problem)))))
	must(0, json.Unmarshal(printed, &chosen))
	return chosen, must(os.ReadFile(filepath.Join(folder, "y.bin")))
}
