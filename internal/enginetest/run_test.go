package enginetest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	evaluator "github.com/tuna-autotuner/tuna/internal/evaluate/python"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/kernels"
)

// shapesOf writes a shapes file with a small problem of every format.
func shapesOf(t *testing.T, engine string) (folder string) {
	text := fmt.Sprintf("kernel: %s-moe\ndefaults: {m: 64, k: 512, top_k: 2}\nshapes:\n", engine)
	for _, l := range formats(engine) {
		text += "- {" + strings.NewReplacer("=", ": ", " ", ", ").Replace(l.problem) + "}\n"
	}
	folder = t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, "moe.yaml"), []byte(text), 0o666))
	return folder
}

func TestEveryFormatCompiles(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		args := []string{"tune", "--shapes", "moe.yaml", "--dry-run", "--gpu", "h100", "--trials", "1", "--json"}
		output, status := tuna(t, shapesOf(t, engine), nil, args...)
		var report struct{ Results []struct{ Compiled int } }
		_, object, _ := strings.Cut(output, "\n{")
		if err := json.NewDecoder(strings.NewReader("{" + object)).Decode(&report); err != nil || status != 0 {
			t.Fatal(err, output)
		}
		compiled := 0
		for _, result := range report.Results {
			compiled += result.Compiled
		}
		if compiled != len(formats(engine)) {
			t.Error(output)
		}
	})
}

// A winner is stale once its toolchain is another, so that must hold the engine's release and its kernels' source.
func TestTheToolchainNamesTheEngine(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		script := "import importlib.metadata, sys; print(importlib.metadata.version(sys.argv[1]), end='')"
		release := string(ok(exec.CommandContext(t.Context(), python, "-c", script, engine).Output()))
		kernel := ok(kernels.Load(engine + "-moe"))
		backend, err := evaluator.Open(t.Context(), []*manifest.Kernel{kernel}, nil, []gpus.Spec{h100}, nil)
		must(t, err)
		defer backend.Close()
		wantText(t, backend.Toolchain(kernel), engine+" "+release+",", "triton ", "imported kernels ")
	})
}

// TestProductsAreRight runs the tests that call the kernels' Python files directly.
func TestProductsAreRight(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		cmd := exec.CommandContext(t.Context(), python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "testdata/test_products.py")
		cmd.Env = append(os.Environ(), "ENGINE="+engine, "TRITON_INTERPRET=1", "CUDA_VISIBLE_DEVICES=", "PYTHONDONTWRITEBYTECODE=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
}

func TestAMissingOrChangedEngineIsOneError(t *testing.T) {
	need(t, "torch")
	need(t, "triton")
	t.Parallel()
	const fusedMoE = "vllm/model_executor/layers/fused_moe/fused_moe.py"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"absent": {
			files: map[string]string{"sitecustomize.py": "import sys; sys.modules['vllm'] = None"},
			want:  "Run 'pip install vllm', or set TUNA_PYTHON",
		},
		"moved": {
			files: map[string]string{"vllm/__init__.py": "__version__ = '9.0'"},
			want:  "tuna cannot call the MoE kernel of vllm 9.0: it has no module vllm.model_executor",
		},
		"new argument": {
			files: map[string]string{
				"vllm/__init__.py": "__version__ = '9.0'",
				fusedMoE:           "def invoke_fused_moe_triton_kernel(A, B, C, config, block_shape, hadamard): pass",
			},
			want: "invoke_fused_moe_triton_kernel has a new argument, hadamard",
		},
	} {
		folder := folderWithStore(t, winner("vllm", "m=1 "+qwen, h100, rand.New(rand.NewPCG(1, 2))))
		for path, text := range c.files {
			path = filepath.Join(folder, "site", path)
			must(t, os.MkdirAll(filepath.Dir(path), 0o777))
			must(t, os.WriteFile(path, []byte(text), 0o666))
		}
		output, status := tuna(t, folder, []string{"PYTHONPATH=" + filepath.Join(folder, "site")}, "export", "--format", "vllm-moe")
		wantText(t, output, c.want)
		if status != 2 || strings.Count(output, "\n") != 1 {
			t.Errorf("%s: status %d, and not one line:\n%s", name, status, output)
		}
	}
}
