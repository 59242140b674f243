package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

func TestMain(m *testing.M) {
	fakedriver.UseClock()
	if os.Getenv("TUNA_CHILD") != "" {
		main() // this is a compiler or a GPU worker that a test started
	}
	testscript.Main(ownCache{m}, map[string]func(){"tuna": main})
}

// ownCache keeps the tests' cubins out of the user's cache.
type ownCache struct{ *testing.M }

func (m ownCache) Run() int {
	if os.Getenv("TUNA_CACHE") == "" {
		folder, err := os.MkdirTemp("", "tuna-cache")
		if err := errors.Join(err, os.Setenv("TUNA_CACHE", folder)); err != nil {
			panic(err)
		}
		defer func() { _ = os.RemoveAll(folder) }()
	}
	return m.M.Run()
}

// tuna runs a command in this process.
func tuna(t testing.TB, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, diagnostics strings.Builder
	status = run(t.Context(), args, &out, &diagnostics)
	return out.String(), diagnostics.String(), status
}

// machineHas answers the conditions [nvrtc] and [gpu].
func machineHas(condition string) (bool, error) {
	switch condition {
	case "nvrtc":
		_, err := cuda.FindNVRTC(0)
		return err == nil, nil
	case "gpu":
		devices, _ := cuda.Devices()
		return len(devices) > 0, nil
	}
	return false, fmt.Errorf("unknown condition %q", condition)
}

// TestScripts runs testdata/script/*.txtar. There `tuna ...` must succeed, `! tuna ...` must fail,
// and `status N tuna ...` must exit with N. $REPO is the checkout.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", Condition: machineHas,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": exitsWith},
		Setup: func(env *testscript.Env) error {
			for _, pair := range os.Environ() {
				for _, prefix := range []string{"TUNA_", "CUDA_", "CONDA_PREFIX=", "VIRTUAL_ENV=", "LD_LIBRARY_PATH="} {
					if strings.HasPrefix(pair, prefix) {
						env.Vars = append(env.Vars, pair)
					}
				}
			}
			here, err := os.Getwd()
			env.Setenv("REPO", here+"/../..")
			return err
		},
	})
}

func exitsWith(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N command [args...]")
	}
	err := ts.Exec(args[1], args[2:]...)
	status := 0
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
