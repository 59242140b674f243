package bundle

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

// A bundle that a new process loads gives the very bits that the tuner's worker verified.
func TestGPU_SameOutputAsTheTuner(t *testing.T) {
	devices, err := rig.Choose("")
	if err != nil {
		t.Skip(err)
	}
	gpu := rig.Spec(devices[0])
	pool := must(compile.NewPool(must(cuda.FindNVRTC(devices[0].Driver, gpu.Arch))))
	defer pool.Close()
	bench, k := rig.New(devices[0], pool), must(kernels.Load("gemm"))
	defer bench.Close()
	for _, problem := range []string{"m=5 n=520 k=2080", "m=200 n=520 k=2080"} {
		t.Run(problem, func(t *testing.T) {
			in, folder := must(k.Bind(must(k.Rules.Problem(must(rules.ParseValues(problem)))), gpu)), t.TempDir()
			config := wander(rand.New(rand.NewPCG(3, 3)), Item{gpu, k, in.Problem, in.Default, 0})
			reading, buffers, err := bench.Inspect(t.Context(), in, config, rig.InspectOptions{Read: []string{"x", "weight", "scales", "y"}})
			if err != nil || reading.Failure != "" {
				t.Fatal(config, err, reading.Detail)
			}
			var file bytes.Buffer
			must(0, Write(t.Context(), &file, pool, []Item{{gpu, k, in.Problem, config, 0}}))
			for name, data := range map[string][]byte{"b": file.Bytes(), "x.bin": buffers["x"], "weight.bin": buffers["weight"], "scales.bin": buffers["scales"]} {
				must(0, os.WriteFile(filepath.Join(folder, name), data, 0o644))
			}
			var chosen rules.Values
			must(0, json.Unmarshal(output(t, python("testdata/launch.py", filepath.Join(folder, "b"), folder, "gemm", string(must(json.Marshal(in.Problem))))), &chosen))
			if y := must(os.ReadFile(filepath.Join(folder, "y.bin"))); chosen.String() != config.String() || !bytes.Equal(y, buffers["y"]) {
				t.Errorf("the bundle ran %s, and its output is not that of %s in the tuner", chosen, config)
			}
		})
	}
}
