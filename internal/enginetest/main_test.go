package enginetest

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

var (
	h100    = card("h100")
	python  = cmp.Or(os.Getenv("TUNA_PYTHON"), "python3")
	engines = []string{"vllm", "sglang"}
	scratch string
)

func TestMain(m *testing.M) {
	scratch = ok(os.MkdirTemp("", "enginetest"))
	defer os.RemoveAll(scratch)
	if err := os.Setenv("TUNA_CACHE", filepath.Join(scratch, "cache")); err != nil {
		panic(err)
	}
	m.Run()
}

func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func card(name string) gpus.Spec {
	spec, _ := gpus.Find(name)
	return spec
}

func bind(engine, problem string, gpu gpus.Spec) (*manifest.Instance, error) {
	kernel := ok(kernels.Load(engine + "-moe"))
	values, err := kernel.Rules.Problem(ok(rules.ParseValues(problem)))
	if err != nil {
		return nil, err
	}
	return kernel.Bind(values, gpu)
}

var binary = sync.OnceValue(func() string {
	path := filepath.Join(scratch, "tuna")
	if output, err := exec.Command("go", "build", "-o", path, "../../cmd/tuna").CombinedOutput(); err != nil {
		panic(string(output))
	}
	return path
})

// tuna runs the command in a folder, with more environment variables. It returns stdout and stderr together.
func tuna(t *testing.T, folder string, environment []string, args ...string) (output string, status int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary(), args...)
	cmd.Dir = folder
	cmd.Env = append(os.Environ(), environment...)
	text, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

func need(t *testing.T, module string) {
	t.Helper()
	script := "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
	if exec.CommandContext(t.Context(), python, "-c", script, module).Run() != nil {
		t.Skipf("needs %s in python3 or TUNA_PYTHON; run make test-newest", module)
	}
}

// eachEngine runs a test for each engine, side by side.
func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			need(t, engine)
			t.Parallel()
			test(t, engine)
		})
	}
}

func wantText(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%q is missing from:\n%s", part, output)
		}
	}
}
