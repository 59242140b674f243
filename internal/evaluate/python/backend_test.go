package python

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

const emptyFunctions = "def setup(problem, device): return {}\ndef call(inputs, config): pass\n"

// kernelOf writes a kernel with one parameter, x, into a new folder.
func kernelOf(t *testing.T, code string) *manifest.Kernel {
	t.Helper()
	folder := t.TempDir()
	write(t, filepath.Join(folder, "kernel.py"), code)
	k, err := manifest.Load(write(t, filepath.Join(folder, "kernel.yaml"), "python: kernel.py\nparameters: {x: [1, 2, 3, 4]}"))
	ok(t, err)
	return k
}

func dryRun(t *testing.T, k *manifest.Kernel, gpu string) (*fixture, *manifest.Instance) {
	t.Helper()
	spec, _ := gpus.Find(gpu)
	backend, err := Open(t.Context(), []*manifest.Kernel{k}, nil, []gpus.Spec{spec}, nil)
	ok(t, err)
	t.Cleanup(backend.Close)
	in, err := k.Bind(must(k.Rules.Problem(nil)), spec)
	ok(t, err)
	return &fixture{T: t, kernel: k, backend: backend}, in
}

func (f *fixture) compile(in *manifest.Instance, config string) plan.Reading {
	f.Helper()
	uses, err := f.backend.Compile(f.Context(), in.GPU.Arch, in, configs(in, config)[0])
	reading, err := plan.AsReading(err)
	ok(f.T, err)
	reading.Uses = uses
	return reading
}

func expectMistake(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !input.IsMistake(err) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, and not an input error with %q", err, text)
		}
	}
}

func openingError(t *testing.T, code string) error {
	t.Helper()
	backend, err := Open(t.Context(), []*manifest.Kernel{kernelOf(t, code)}, nil, []gpus.Spec{{Arch: 90}}, nil)
	if err == nil {
		backend.Close()
	}
	return err
}

func TestAMissingInterpreterOrPyTorchSaysWhatToInstall(t *testing.T) {
	t.Setenv("TUNA_PYTHON", "/no/such/python")
	expectMistake(t, openingError(t, emptyFunctions), "TUNA_PYTHON", "/no/such/python")
	t.Setenv("TUNA_PYTHON", "false")
	expectMistake(t, openingError(t, emptyFunctions), "could not import kernel.py", "exit status 1")
	if realPython != "" {
		usePython(t, "-E -S") // which hides every installed package
		expectMistake(t, openingError(t, emptyFunctions), "pip install torch", "TUNA_PYTHON")
	}
	t.Setenv("TUNA_PYTHON", "")
	t.Setenv("PATH", t.TempDir())
	expectMistake(t, openingError(t, emptyFunctions), "python3 is not on the path")
}

func TestAFileThatCannotBeUsedGetsOneError(t *testing.T) {
	need(t)
	for code, texts := range map[string][]string{
		"import no_such_engine":               {"kernel.py needs the module no_such_engine", "TUNA_PYTHON"},
		"def broken(:":                        {"importing kernel.py failed: SyntaxError", "kernel.py:1: def broken(:"},
		"x = 1\ny = x / 0":                    {"ZeroDivisionError", "kernel.py:2", "y = x / 0"},
		"import sys\nsys.exit('install it')":  {"install it"},
		"import os\nprint('why')\nos.abort()": {"could not import kernel.py", "why"},
		"":                                    {"must define a function named convert"},
		"def convert(x): return x['absent']":  {"convert failed: KeyError"},
	} {
		var result any
		expectMistake(t, Call(t.Context(), kernelOf(t, code), "convert", map[string]int{}, &result), texts...)
	}
	need(t, "torch")
	expectMistake(t, openingError(t, "def setup(problem, device): pass"), "must define a function named call")
}

func TestABadSetupOrCallIsNoConfigsFault(t *testing.T) {
	code := `import torch
def setup(problem, device):
    return [] if problem["n"] == 1 else {"n": problem["n"], "x": torch.ones(problem["n"] - 3, device=device)}
def call(inputs, config):
    return None if inputs["n"] == 4 else torch.empty_like(inputs["x"]).add_(1)
`
	folder := t.TempDir()
	write(t, filepath.Join(folder, "kernel.py"), code)
	f := open(t, onCPU(t), write(t, filepath.Join(folder, "kernel.yaml"), "python: kernel.py\ndimensions: {n: 1}"))
	screen := func(problem string) error {
		in := f.bind(problem)
		_, err := f.runner.Screen(t.Context(), in, configs(in, ""), 0)
		return err
	}
	expectMistake(t, screen("n=1"), "setup must return a dict")
	expectMistake(t, screen("n=2"), "setup failed: RuntimeError", "kernel.py:3")
	expectMistake(t, screen("n=4"), "call must return its output tensor")
	if err := screen("n=5"); !errors.Is(err, errNoAnswer) || !strings.Contains(err.Error(), "torch.zeros") {
		t.Errorf("adding to an output that is not set gave %v", err)
	}
}

func TestCallRunsABuiltInKernelsFunctionWithNoGPU(t *testing.T) {
	need(t)
	code := "import os, parts\nprint('noise')\ndef f(x): return [parts.twice(x), os.environ['CUDA_VISIBLE_DEVICES']]"
	k, err := manifest.LoadBuiltin(fstest.MapFS{
		"one/kernel.yaml":  {Data: []byte("python: one.py\ninclude: [../common]")},
		"one/one.py":       {Data: []byte(code)},
		"common/parts.py":  {Data: []byte("def twice(x): return x + x")},
		"common/unused.py": {},
	}, "one")
	ok(t, err)
	var result []string
	ok(t, Call(t.Context(), k, "f", "é", &result))
	if strings.Join(result, "|") != "éé|" || len(k.Python.Files) != 2 {
		t.Errorf("got %q, from %d files", result, len(k.Python.Files))
	}
}

func TestDryRunRejectsExactlyWhatDoesNotFit(t *testing.T) {
	need(t, "torch", "triton")
	t.Setenv("TRITON_CACHE_DIR", t.TempDir())
	k, err := manifest.Load(filepath.Join(scratch, "tiles.yaml"))
	ok(t, err)
	f, in := dryRun(t, k, "h100")
	const config = "BLOCK_K=64 num_stages=3"
	fits := f.compile(in, config)
	f.expect("a small tile", fits, "")
	if fits.Uses.Registers == 0 || fits.Uses.SharedBytes == 0 || f.backend.Compiled() != 2 {
		t.Fatalf("%d kernels were compiled, and use %+v", f.backend.Compiled(), fits.Uses)
	}
	f.expect("the default", f.compile(in, ""), plan.FailRuntime, "and the card has 232448")
	if lowered, _ := filepath.Glob(os.Getenv("TRITON_CACHE_DIR") + "/*/accumulate.llir"); len(lowered) != 1 {
		t.Errorf("%d kernels were lowered, but only one fits", len(lowered))
	}

	t.Setenv("TRITON_CACHE_DIR", t.TempDir())
	f, in = dryRun(t, k, "h100")
	in.GPU.MaxShared = fits.Uses.SharedBytes - 1
	f.expect("a byte short", f.compile(in, config), plan.FailRuntime, "shared memory")
	in.GPU.MaxShared++
	f.expect("just enough", f.compile(in, config), "")
}

func TestCompilersRebuildKernelsWithoutTheirFile(t *testing.T) {
	need(t, "torch", "triton")
	f, in := dryRun(t, kernelOf(t, `import sys, torch, triton, triton.language as tl
assert sys.argv[1] == "host"

@triton.constexpr_function
def doubled(n):
    return 2 * n

@triton.jit
def square(x):
    return x * x

def make(scale):
    @triton.heuristics({"ODD": lambda args: args["N"] % 2 == 1})
    @triton.jit(do_not_specialize=["shift"])
    def kernel(out, shift, N: tl.constexpr, ODD: tl.constexpr, apply: tl.constexpr, TYPE: tl.constexpr = tl.float32):
        tl.static_assert(N != 3, "three is not allowed")
        at = tl.arange(0, doubled(N))
        tl.store(out + at, apply(at.to(TYPE)) * scale + tl.sum(at) + shift)
        if N == 4:
            tl.inline_asm_elementwise("nonsense $0;", "=r", [], tl.int32, False, 1)
    return kernel

kernel = make(tl.constexpr(3))

def setup(problem, device): return {"out": torch.empty(8, device=device)}
def call(inputs, config):
    kernel[(1,)](inputs["out"], 1, N=config["x"], apply=square)
    return inputs["out"].sum().item()
`), "a100")
	f.expect("a closure", f.compile(in, "x=2"), "")
	if f.backend.Compiled() != 1 {
		t.Error("no compiler took the kernel")
	}
	for config, cause := range map[string]string{"x=3": "three is not allowed", "x=4": "nonsense"} {
		reading := f.compile(in, config)
		reading.Detail, _, _ = strings.Cut(reading.Detail, "\n")
		f.expect("the first line for "+config, reading, plan.FailCompile, cause)
	}
}

func TestAKernelThatCannotLeaveItsProcessIsCompiledThere(t *testing.T) {
	need(t, "torch", "triton")
	f, in := dryRun(t, kernelOf(t, `import enum, torch, triton, triton.language as tl

class Size(enum.Enum):
    FINE = 8
    ODD = 7

ODD = tl.constexpr(Size.ODD)

@triton.jit
def fill(out, N: tl.constexpr):
    tl.store(out + tl.arange(0, 8), N)

@triton.jit
def fill_with_a_class_of_this_file(out, SIZE: tl.constexpr):
    tl.static_assert(SIZE != ODD, "it is odd")
    tl.store(out + tl.arange(0, 8), 1)

def setup(problem, device): return {"out": torch.empty(8, device=device)}
def call(inputs, config):
    fill_with_a_class_of_this_file[(1,)](inputs["out"], Size(9 - config["x"]))
    fill[(1,)](inputs["out"], 2)
    return inputs["out"]
`), "a100")
	reading := f.compile(in, "")
	f.expect("the call", reading, "")
	if reading.Uses.Registers == 0 || f.backend.Compiled() != 1 {
		t.Errorf("it uses %+v, and the compilers made %d of its two kernels", reading.Uses, f.backend.Compiled())
	}
	f.expect("a failure there", f.compile(in, "x=2"), plan.FailCompile, "it is odd")
}

func TestAKernelMayKeepItsAutotunerInADryRun(t *testing.T) {
	need(t, "torch", "triton")
	f, in := dryRun(t, kernelOf(t, `import torch, triton, triton.language as tl

@triton.jit
def fill(out, x: tl.constexpr = 8, SIZE: tl.constexpr = 8):
    tl.store(out + tl.arange(0, SIZE), x)

kept = triton.autotune([triton.Config({"x": 8})], key=[])(fill)
helper = triton.autotune(
    [triton.Config({"SIZE": size}) for size in (7, 8, 4)],
    key=[],
    prune_configs_by={"early_config_prune": lambda configs, args, **more: configs[1:]},
)(fill)

def setup(problem, device): return {"out": torch.empty(8, device=device)}
def call(inputs, config):
    out, x = inputs["out"], config["x"]
    (helper if x <= 2 else kept)[(1,)](out, **({} if x == 3 else config))
    return None if x == 2 else out
`), "a100")
	f.expect("a decorator that sets other parameters", f.compile(in, "x=1"), "")
	if f.backend.Compiled() != 1 {
		t.Errorf("%d of the decorator's configs were compiled", f.backend.Compiled())
	}
	f.expect("the manifest's value in place of the decorator's", f.compile(in, "x=3"), "")
	f.expect("that value passed as well", f.compile(in, "x=4"), "")
	if f.backend.Compiled() != 3 {
		t.Errorf("%d kernels were compiled for three values", f.backend.Compiled())
	}
	_, err := f.backend.Compile(t.Context(), in.GPU.Arch, in, configs(in, "x=2")[0])
	expectMistake(t, err, "call must return its output")
}

func TestToolchainFollowsImportedKernelsAndTheEngine(t *testing.T) {
	need(t, "torch", "triton")
	packages := t.TempDir()
	t.Setenv("PYTHONPATH", packages)
	k := kernelOf(t, "import os, engine\ndef version(): return 'engine ' + os.environ['RELEASE']\n"+emptyFunctions)
	toolchain := func(release, body string) string {
		t.Setenv("RELEASE", release)
		write(t, filepath.Join(packages, "engine.py"), "import triton\n@triton.jit\ndef kernel(x):\n    "+body+"\n")
		f, _ := dryRun(t, k, "h100")
		return f.backend.Toolchain(k)
	}
	first := toolchain("1", "x + 1")
	if !strings.HasPrefix(first, "triton 3.") || !strings.Contains(first, ", torch 2.") || !strings.Contains(first, "engine 1") {
		t.Errorf("the toolchain is %q", first)
	}
	if toolchain("1", "x + 2") == first || toolchain("1", "x + 1") != first {
		t.Error("the toolchain does not follow the imported kernel's file")
	}
}

func TestAFileEditedDuringARunIsNotImported(t *testing.T) {
	need(t)
	k := kernelOf(t, "def f(x): return 1")
	write(t, k.Python.Main, "def f(x): return 2")
	if err := Call(t.Context(), k, "f", nil, new(int)); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("got %v", err)
	}
}

func TestCancellingEndsAHungCallAndBlamesNothing(t *testing.T) {
	hanging := filepath.Join(t.TempDir(), "hanging")
	t.Setenv("HANGING", hanging)
	f := open(t, onCPU(t), "faulty.yaml")
	in := f.bind("")
	f.screen(in, "")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for _, err := os.Stat(hanging); err != nil && ctx.Err() == nil; _, err = os.Stat(hanging) {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	readings, err := f.runner.Screen(ctx, in, configs(in, "does=hangs"), 0)
	if len(readings) != 0 || !errors.Is(err, context.Canceled) || f.runner.hosts[f.kernel].process.Running() {
		t.Errorf("got %v and %v, or the process lives on", readings, err)
	}
}

func TestFreeMemoryHeedsEveryCgroupAbove(t *testing.T) {
	root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 9000 kB\nMemAvailable:   8000 kB\n")}}
	if free := freeMemory(root); free != 8000<<10 {
		t.Errorf("with no cgroup, %d bytes are free", free)
	}
	root["proc/self/cgroup"] = &fstest.MapFile{Data: []byte("0::/job/step\n")}
	root["sys/fs/cgroup/job/step/memory.max"] = &fstest.MapFile{Data: []byte("max\n")}
	root["sys/fs/cgroup/job/memory.max"] = &fstest.MapFile{Data: []byte("5000\n")}
	root["sys/fs/cgroup/job/memory.stat"] = &fstest.MapFile{Data: []byte("anon 1000\nfile 3900\n")}
	if free := freeMemory(root); free != 4000 {
		t.Errorf("in a job, %d bytes are free", free)
	}
}

func TestPythonParts(t *testing.T)    { pythonParts(t, interpreter.NoGPU) }
func TestGPUPythonParts(t *testing.T) { pythonParts(t, onlyVisible(onGPU(t))) }

func pythonParts(t *testing.T, visible string) {
	need(t, "torch")
	python, err := findInterpreter("")
	ok(t, err)
	cmd := exec.Command(realPython, filepath.Join(scratch, "parts.py"))
	cmd.Env = append(os.Environ(), visible, "PYTHONPATH="+python.Packages)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestCapturingIsGivenUpOnlyWhereItNeverWorked(t *testing.T) {
	pair := []values{{"x": int64(1)}, {"x": int64(99)}}
	var first, second, kernel captures
	fail := func(problem *captures, xs ...int64) {
		for _, x := range xs {
			problem.addFailure(values{"x": x})
			kernel.addFailure(values{"x": x})
		}
	}
	expect := func(when string, problem *captures, count int) {
		t.Helper()
		if got := byEvents(pair, problem, &kernel); len(got) != count {
			t.Errorf("%s, %v are timed by events", when, got)
		}
	}
	fail(&first, 1)
	expect("after one failure", &first, 1)
	fail(&first, 2)
	expect("after two", &first, 2)
	expect("in another problem", &second, 0)
	fail(&first, 3, 4, 5, 6)
	expect("there, after six", &second, 2)
	kernel.addReadings([]reading{{Samples: []float64{1}}})
	expect("there, if some graph has worked", &second, 0)
}
