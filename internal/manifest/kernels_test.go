package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
)

func TestMain(m *testing.M) {
	compile.Serve()
	m.Run()
}

const baseManifest = `source: k.cu
dimensions: {n: 1000}
parameters:
  THREADS: [64, 128]
constraints:
  - THREADS <= 1024
buffers:
  x: {type: f32, shape: [n]}
  y: {role: output, type: f32, shape: [n]}
launches:
  - entry: copy
    grid: ceil_div(n, THREADS)
    block: THREADS
    args: [x, y, {i32: n}]
`

const source = `__global__ void copy(const float* x, float* y, int n) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < n) y[i] = x[i];
}
`

type files map[string]string

// edited returns the manifest with each pair of old and new text replaced. Old text "$" appends.
func edited(t *testing.T, pairs ...string) string {
	t.Helper()
	text := baseManifest + "$"
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("the manifest has no %q", pairs[i])
		} else if pairs[i] == "$" {
			text = strings.TrimSuffix(text, "$") + pairs[i+1] + "\n$"
		} else {
			text = strings.Replace(text, pairs[i], pairs[i+1], 1)
		}
	}
	return strings.TrimSuffix(text, "$")
}

// folder writes the manifest and its source, or what `changed` has for them, and returns the former's path.
func folder(t *testing.T, changed files) string {
	t.Helper()
	dir := t.TempDir()
	for _, set := range []files{{"kernel.yaml": baseManifest, "k.cu": source}, changed} {
		for name, text := range set {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
	}
	return filepath.Join(dir, "kernel.yaml")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bind(ref string, given rules.Values) (*manifest.Instance, error) {
	k, err := kernels.Load(ref)
	if err != nil {
		return nil, err
	}
	problem, err := k.Rules.Problem(given)
	if err != nil {
		return nil, err
	}
	gpu, _ := gpus.Find("a100")
	return k.Bind(problem, gpu)
}

func instance(t *testing.T, changed files) *manifest.Instance {
	t.Helper()
	in, err := bind(folder(t, changed), nil)
	check(t, err)
	return in
}

// firstError goes as far as a tune does before it compiles.
func firstError(path string) error {
	in, err := bind(path, nil)
	if err == nil {
		_, err = in.Space(nil)
	}
	if err == nil {
		_, err = in.Setup()
	}
	if err == nil {
		_, err = in.Plan(in.Default)
	}
	return err
}

func wantMistake(t *testing.T, err error, want string) {
	t.Helper()
	if !input.IsMistake(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got  %v\nwant the user's mistake: %s", err, want)
	}
}

// A lookup takes the default from the rules alone, so it must be legal without Bind's repair.
func TestBuiltinDefaultsAreLegal(t *testing.T) {
	gemms := []string{"format=fp4", "format=nf4 group=64", "format=int4 group=32 zeros=true", "format=int8", "format=q8_0",
		"format=q4_0 act=q8_1", "format=nvfp4 act=bf16"}
	for name, variants := range map[string][]string{"gemm": gemms, "moe": gemms, "mlp": {"pass=forward", "pass=backward_weight"}} {
		k, err := kernels.Load(name)
		check(t, err)
		for _, variant := range variants {
			for _, sizes := range []string{"m=1 n=4096 k=4096", "m=16 n=57344 k=8192", "m=24 n=50257 k=2880", "m=64 n=1 k=32",
				"m=2048 n=8192 k=28672"} {
				if name == "moe" {
					sizes += " experts=8 top_k=2"
				}
				given, err := rules.ParseValues(variant + " " + sizes)
				check(t, err)
				problem, err := k.Rules.Problem(given)
				check(t, err)
				for _, short := range []string{"v100", "t4", "a100", "a6000", "h100", "rtx5090"} {
					if gpu, _ := gpus.Find(short); k.Rules.Supports(problem, &gpu) == nil {
						config, err := k.Rules.Complete(problem, gpu, nil)
						check(t, err)
						if err := k.Rules.Check(problem, gpu, config); err != nil {
							t.Errorf("%s %s on %s: %v", name, problem, short, err)
						}
					}
				}
			}
		}
	}
}
