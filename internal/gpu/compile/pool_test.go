package compile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

func TestMain(m *testing.M) {
	Serve()
	os.Exit(m.Run())
}

func openPool(t *testing.T) *Pool {
	t.Helper()
	nvrtc, err := cuda.FindNVRTC(0, 80)
	if err != nil {
		t.Skip(err)
	}
	t.Setenv("TUNA_CACHE", t.TempDir())
	p, err := NewPool(nvrtc)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func link(t *testing.T, p *Pool, option string) error {
	return linkUntil(t.Context(), p, option)
}

func linkUntil(ctx context.Context, p *Pool, option string) error {
	const text = "// one\n__global__ void put(int* p) { *p = T; }\n"
	source := &plan.Source{Name: "put.cu", Files: map[string]string{"put.cu": text}, Hash: text}
	unit := &plan.Unit{Source: source, Options: []string{option}}
	_, err := p.Link(ctx, 80, []plan.Launch{{Entry: "put", Unit: unit}})
	return err
}

func TestLink_CompilesOnlyWhatTheCacheLacks(t *testing.T) {
	p := openPool(t)
	expect := func(option string, compiled int64) {
		t.Helper()
		if err := link(t, p, option); err != nil || p.Compiled() != compiled {
			t.Fatalf("%s: %d units compiled, not %d (%v)", option, p.Compiled(), compiled, err)
		}
	}
	expect("-DT=1", 1)
	expect("-DT=1", 1)
	files, _ := filepath.Glob(filepath.Join(p.cache.folder, "*"))
	if err := os.Truncate(files[0], 100); err != nil {
		t.Fatal(err)
	}
	expect("-DT=1", 2)
	expect("-DT=2", 3)
}

func TestLink_AnErrorKeepsItsLine(t *testing.T) {
	var rejection *plan.Rejection
	err := link(t, openPool(t), "-DT=undeclared")
	if !errors.As(err, &rejection) || rejection.Failure != plan.FailCompile || !strings.HasPrefix(rejection.Detail, "put.cu(2): error") {
		t.Errorf("got %v", err)
	}
}

func TestLink_ADeadlineEndsTheWaitForAnotherCallersCompilation(t *testing.T) {
	opened := openPool(t)
	synctest.Test(t, func(t *testing.T) {
		stuck := &Pool{NVRTC: opened.NVRTC, cache: opened.cache} // no compiler is ever idle
		go func() { _ = link(t, stuck, "-DT=1") }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := linkUntil(ctx, stuck, "-DT=1"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
