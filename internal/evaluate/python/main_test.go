package python

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

//go:embed testdata/*.py testdata/*.yaml
var testdata embed.FS

var (
	scratch    string // holds the test data and the caches
	realPython string
)

func TestMain(m *testing.M) { os.Exit(setUp(m)) }

func setUp(m *testing.M) int {
	scratch = must(os.MkdirTemp("", "python"))
	defer os.RemoveAll(scratch)
	realPython, _ = exec.LookPath(cmp.Or(os.Getenv("TUNA_PYTHON"), "python3"))
	must(0, os.CopyFS(scratch, must(fs.Sub(testdata, "testdata"))))
	must(0, os.Setenv("TUNA_CACHE", filepath.Join(scratch, "cache")))
	must(0, os.Setenv("TRITON_CACHE_DIR", filepath.Join(scratch, "triton")))
	return m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var installed = sync.OnceValue(func() string {
	script := "import importlib.util as u; print(*(m for m in ('torch', 'triton') if u.find_spec(m)))"
	found, _ := exec.Command(realPython, "-c", script).Output()
	return string(found)
})

func need(t *testing.T, modules ...string) {
	t.Helper()
	if realPython == "" {
		t.Skip("needs python3 or TUNA_PYTHON")
	}
	for _, module := range modules {
		if !strings.Contains(installed(), module) {
			t.Skipf("needs %s in python3 or TUNA_PYTHON", module)
		}
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	ok(t, os.MkdirAll(filepath.Dir(path), 0o755))
	ok(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

// usePython makes TUNA_PYTHON the real interpreter with some arguments before tuna's.
func usePython(t *testing.T, arguments string) {
	t.Helper()
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' %s \"$@\"\n", realPython, arguments)
	t.Setenv("TUNA_PYTHON", write(t, filepath.Join(t.TempDir(), "python"), script))
}

// onCPU returns a device for which testdata/stand_in.py runs calls on the CPU.
func onCPU(t *testing.T) cuda.Device {
	t.Helper()
	need(t, "torch")
	usePython(t, "-u "+filepath.Join(scratch, "stand_in.py"))
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	return cuda.Device{Name: "CPU", UUID: "CPU-0", Arch: 86, SMs: 1, MaxShared: 101376, L2: 256 << 10}
}

func onGPU(t *testing.T) cuda.Device {
	t.Helper()
	devices, err := evaluate.Choose("")
	if err != nil {
		t.Skip(err)
	}
	need(t, "torch")
	return devices[0]
}

// fixture is a kernel that is ready to run on a device.
type fixture struct {
	*testing.T
	kernel  *manifest.Kernel
	backend *Backend
	card    *evaluate.Card
	runner  *runner
}

func open(t *testing.T, device cuda.Device, file string) *fixture {
	t.Helper()
	if !filepath.IsAbs(file) {
		file = filepath.Join(scratch, file)
	}
	k, err := manifest.Load(file)
	ok(t, err)
	card := evaluate.NewCard(device)
	backend, err := Open(t.Context(), []*manifest.Kernel{k}, []*evaluate.Card{card}, []gpus.Spec{evaluate.Spec(device)}, nil)
	ok(t, err)
	t.Cleanup(backend.Close)
	f := &fixture{T: t, kernel: k, backend: backend, card: card}
	f.runner = backend.newRunner(f.card)
	t.Cleanup(f.runner.Close)
	return f
}

func (f *fixture) bind(problem string) *manifest.Instance {
	f.Helper()
	whole, err := f.kernel.Rules.Problem(must(rules.ParseValues(problem)))
	ok(f.T, err)
	in, err := f.kernel.Bind(whole, evaluate.Spec(f.card.Device))
	ok(f.T, err)
	return in
}

func configs(in *manifest.Instance, texts ...string) (list []rules.Values) {
	for _, text := range texts {
		list = append(list, must(in.Kernel.Rules.Complete(in.Problem, in.GPU, must(rules.ParseValues(text)))))
	}
	return list
}

func (f *fixture) screen(in *manifest.Instance, config string) plan.Reading {
	f.Helper()
	readings, err := f.runner.Screen(f.Context(), in, configs(in, config), 0)
	ok(f.T, err)
	return readings[0]
}

// expect checks a reading's failure, which may be none, and that its detail holds each of some texts.
func (f *fixture) expect(what string, r plan.Reading, failure plan.Failure, details ...string) {
	f.Helper()
	f.Logf("%s: %+v", what, r)
	if r.Failure != failure {
		f.Errorf("%s: the failure is %q, not %q: %s", what, r.Failure, failure, r.Detail)
	}
	for _, detail := range details {
		if !strings.Contains(r.Detail, detail) {
			f.Errorf("%s: the detail lacks %q: %s", what, detail, r.Detail)
		}
	}
}
