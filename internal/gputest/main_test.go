package gputest

import (
	"embed"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

//go:embed testdata/faulty testdata/ggml/vectors.json
var testdata embed.FS

// What the tests share. Without a GPU or without NVRTC, the error says why.
var (
	device         cuda.Device
	pool           *compile.Pool
	sharedRunner   *runner.Runner
	noGPU, noNVRTC error
	scratch        string
)

// twoLaunches is the check that screening makes. The long one would take too long for thousands of configs.
var twoLaunches = evaluate.VerifyOptions{Launches: 2}

func TestMain(m *testing.M) {
	runner.Serve()
	os.Exit(setUp(m))
}

func setUp(m *testing.M) int {
	scratch = must(os.MkdirTemp("", "gputest"))
	defer os.RemoveAll(scratch)
	must(0, os.CopyFS(scratch, must(fs.Sub(testdata, "testdata"))))
	// Tests mostly wait for a compiler or for the card, so all may start at once.
	must(0, flag.Set("test.parallel", "1000"))
	if os.Getenv("TUNA_CACHE") == "" {
		must(0, os.Setenv("TUNA_CACHE", filepath.Join(scratch, "cache")))
	}

	var devices []cuda.Device
	devices, noGPU = evaluate.Choose("")
	if noGPU == nil {
		device = devices[0]
	}
	var nvrtc *cuda.NVRTC
	nvrtc, noNVRTC = cuda.FindNVRTC(device.Driver, device.Arch)
	if noNVRTC == nil {
		pool = must(compile.NewPool(nvrtc))
		defer pool.Close()
		sharedRunner = runner.New(evaluate.NewCard(device), pool)
		defer sharedRunner.Close()
	}
	return m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// needGPU skips the test without a card, and otherwise makes it parallel and returns the card's kind.
func needGPU(t *testing.T) gpus.Spec {
	t.Helper()
	if noGPU != nil {
		t.Skip(noGPU)
	}
	check(t, noNVRTC)
	t.Parallel()
	return evaluate.Spec(device)
}

// cardShares limits how many tests have problems on the card at once.
const cardShares = 8

var card = semaphore.NewWeighted(cardShares)

// reserve takes some of the card's shares until the test ends. A test that watches the card's memory or
// the clock takes them all. Tests compile first, so that the cores stay busy meanwhile.
func reserve(t *testing.T, n int64) {
	t.Helper()
	check(t, card.Acquire(t.Context(), n))
	t.Cleanup(func() { card.Release(n) })
}

var loaded sync.Map

// kernel returns a built-in kernel, or the one in testdata/faulty.
func kernel(name string) *manifest.Kernel {
	load, _ := loaded.LoadOrStore(name, sync.OnceValues(func() (*manifest.Kernel, error) {
		if name == "faulty" {
			return kernels.Load(filepath.Join(scratch, name))
		}
		return kernels.Load(name)
	}))
	return must(load.(func() (*manifest.Kernel, error))())
}

func values(text string) rules.Values { return must(rules.ParseValues(text)) }

// bind takes a problem as name=value pairs, of which a later one overrides an earlier.
func bind(t *testing.T, name, problem string, gpu gpus.Spec) *manifest.Instance {
	t.Helper()
	canonical, err := kernel(name).Rules.Problem(values(problem))
	check(t, err)
	in, err := kernel(name).Bind(canonical, gpu)
	check(t, err)
	return in
}

func known(name string) gpus.Spec {
	spec, found := gpus.Find(name)
	if !found {
		panic("unknown GPU " + name)
	}
	return spec
}
