package gputest

import (
	"embed"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

//go:embed testdata/faulty testdata/ggml/vectors.json
var testdata embed.FS

// What the tests share. Without a GPU or without NVRTC, the error says why.
var (
	device         cuda.Device
	pool           *compile.Pool
	shared         *rig.Rig
	noGPU, noNVRTC error
	scratch        string
)

func TestMain(m *testing.M) {
	rig.Serve()
	os.Exit(setUp(m))
}

func setUp(m *testing.M) int {
	scratch = must(os.MkdirTemp("", "gputest"))
	defer func() { _ = os.RemoveAll(scratch) }()
	// Tests mostly wait for a compiler or for the card, so all may start at once.
	err := errors.Join(flag.Set("test.parallel", "1000"), os.CopyFS(scratch, must(fs.Sub(testdata, "testdata"))))
	if os.Getenv("TUNA_CACHE") == "" {
		err = errors.Join(err, os.Setenv("TUNA_CACHE", filepath.Join(scratch, "cache")))
	}
	must(0, err)

	var devices []cuda.Device
	if devices, noGPU = rig.Choose(""); noGPU == nil {
		device = devices[0]
	}
	var nvrtc *cuda.NVRTC
	if nvrtc, noNVRTC = cuda.FindNVRTC(device.Driver, device.Arch); noNVRTC == nil {
		pool = must(compile.NewPool(nvrtc))
		defer pool.Close()
		shared = rig.New(device, pool)
		defer shared.Close()
	}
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

// needGPU skips the test without a card, and otherwise makes it parallel and returns the card's kind.
func needGPU(t *testing.T) gpus.Spec {
	t.Helper()
	if noGPU != nil {
		t.Skip(noGPU)
	}
	ok(t, noNVRTC)
	t.Parallel()
	return rig.Spec(device)
}

const seats = 8

var card = semaphore.NewWeighted(seats)

// sit holds some of the card's seats until the test ends. A test that watches the card's memory or
// the clock takes them all. Tests compile first, so that the cores stay busy meanwhile.
func sit(t *testing.T, n int64) {
	t.Helper()
	ok(t, card.Acquire(t.Context(), n))
	t.Cleanup(func() { card.Release(n) })
}

var loaded sync.Map

// kernel returns a built-in kernel, or the one in testdata/faulty.
func kernel(name string) *kernels.Kernel {
	load, _ := loaded.LoadOrStore(name, sync.OnceValues(func() (*kernels.Kernel, error) {
		if name == "faulty" {
			return kernels.Load(filepath.Join(scratch, name))
		}
		return kernels.Load(name)
	}))
	return must(load.(func() (*kernels.Kernel, error))())
}

func values(text string) rules.Values { return must(rules.ParseValues(text)) }

// bind takes a problem as name=value pairs, of which a later one overrides an earlier.
func bind(t *testing.T, name, problem string, gpu gpus.Spec) *kernels.Instance {
	t.Helper()
	canonical, err := kernel(name).Rules.Problem(values(problem))
	ok(t, err)
	in, err := kernel(name).Bind(canonical, gpu)
	ok(t, err)
	return in
}

func known(name string) gpus.Spec {
	spec, found := gpus.Find(name)
	if !found {
		panic("unknown GPU " + name)
	}
	return spec
}
