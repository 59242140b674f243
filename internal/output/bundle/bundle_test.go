package bundle

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

func TestMain(m *testing.M) {
	runner.Serve()
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func card(name string) gpus.Spec {
	spec, _ := gpus.Find(name)
	return spec
}

// winner takes a problem and a config as text. Parameters that the config leaves out are at their defaults.
func winner(k *manifest.Kernel, gpu, problem, config string) Item {
	values := must(k.Rules.Problem(must(rules.ParseValues(problem))))
	complete := must(k.Rules.Complete(values, card(gpu), must(rules.ParseValues(config))))
	return Item{GPU: card(gpu), Kernel: k, Problem: values, Config: complete, TimeUS: 1}
}

func everyWinners() []Item {
	k := must(kernels.Load("testdata/every"))
	return []Item{winner(k, "h100", "m=16 n=64", "LOG_TILE=5 parts=2"), winner(k, "h100", "m=200 n=32", "LOG_TILE=5 parts=1")}
}

func newPool(t *testing.T) *compile.Pool {
	nvrtc, err := cuda.FindNVRTC(0, 90)
	if err != nil {
		t.Skip(err)
	}
	pool := must(compile.NewPool(nvrtc))
	t.Cleanup(pool.Close)
	return pool
}

func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	if cmd.Err != nil {
		t.Skip(cmd.Err)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return stdout
}

func python(args ...string) *exec.Cmd {
	cmd := exec.Command("python3", args...)
	cmd.Env = append(os.Environ(), "PYTHONPATH=../../../python/src")
	return cmd
}

func TestWrite_SameBytesInAnyOrder(t *testing.T) {
	pool := newPool(t)
	items := everyWinners()
	var first, second bytes.Buffer
	must(0, Write(t.Context(), &first, pool, items))
	slices.Reverse(items)
	must(0, Write(t.Context(), &second, pool, items))
	if first.Len() == 0 || !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Errorf("bundles of %d and %d bytes differ", first.Len(), second.Len())
	}
}

func userKernel(t *testing.T, source, manifest string) *manifest.Kernel {
	folder := t.TempDir()
	manifest += `
source: k.cu
dimensions: {n: 64}
parameters: {TILE: [32, 64]}
buffers: {y: {role: output, type: f32, shape: n}}
launches: [{entry: k, grid: n, block: TILE, args: [y]}]
`
	must(0, os.WriteFile(filepath.Join(folder, "kernel.yaml"), []byte(manifest), 0o644))
	must(0, os.WriteFile(filepath.Join(folder, "k.cu"), []byte(source+"\nextern \"C\" __global__ void k(float* y) {}"), 0o644))
	return must(kernels.Load(folder))
}

func userQuery(n int) query {
	return query{GPU: card("h100"), Kernel: "k", Problem: rules.Values{"n": n}}
}

func TestWrite_OnlyTunedSizesMustCompile(t *testing.T) {
	pool := newPool(t)
	k := userKernel(t, `static_assert(!ODD, "n is odd");`, "defines: {ODD: n % 2}")
	var file bytes.Buffer
	must(0, Write(t.Context(), &file, pool, []Item{winner(k, "h100", "n=64", "")}))
	got := ask(t, file.Bytes(), []query{userQuery(10), userQuery(11)})
	if got[0].Match != "nearest" || !strings.Contains(got[1].Error, "cannot run") {
		t.Errorf("n = 10 and 11 gave %+v", got)
	}
	err := Write(t.Context(), &file, pool, []Item{winner(k, "h100", "n=63", "")})
	if err == nil || !strings.Contains(err.Error(), "n is odd") {
		t.Errorf("a winner that does not compile gave %v", err)
	}
}

func TestDescribe_SizeCompiledIn(t *testing.T) {
	items := []Item{winner(userKernel(t, "", "defines: {N: n}"), "h100", "n=64", "TILE=64")}
	if programs := must(describe(items))[0].Programs; len(programs) != 2 {
		t.Errorf("got %d programs, want the winner's and the default's", len(programs))
	}
	got := ask(t, uncompiled(items), []query{userQuery(65)})
	if !strings.Contains(got[0].Error, "compiled for N = 64") {
		t.Errorf("another size gave %+v", got[0])
	}
}

func TestDescribe_Refusals(t *testing.T) {
	user := func(manifest string) Item { return winner(userKernel(t, "", manifest), "h100", "n=64", "TILE=64") }
	for want, items := range map[string][]Item{
		"no winners":         nil,
		"two different":      {user(""), user("options: [-O1]")},
		"no longer legal":    {user("constraints: [TILE < n]")},
		"cannot be exported": {user("constraints: [TILE < n ** 2]")},
	} {
		if _, err := describe(items); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
