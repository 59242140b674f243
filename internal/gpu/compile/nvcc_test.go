package compile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

func openPoolWithNVCC(t *testing.T) *Pool {
	t.Helper()
	p := openPool(t)
	if err := p.UseNVCC(t.Context(), 0, 80); err != nil {
		t.Skip(err)
	}
	return p
}

func forNVCC(unit *plan.Unit) *plan.Unit {
	unit.NVCC = true
	return unit
}

func TestNVCC_AnInstanceInAFileWithHostCode(t *testing.T) {
	p := openPoolWithNVCC(t)
	const entry = "ns::put<T, float>"
	unit := forNVCC(unitOf(`#include <vector>
		#include "../lib/a.h"
		namespace ns { template <int N, class V> __global__ void put(V* p, bool b) { *p = N + A + b; } }
		int main() { std::vector<int> v; ns::put<1, int><<<1, 1>>>(nullptr, true); }`, "-DT=7"))
	unit.Instance = []string{entry}
	// A header's own folder must not decide which b.h it gets.
	unit.Source.Files["../lib/a.h"] = "#include \"b.h\"\n"
	unit.Source.Files["../lib/b.h"] = "#error the wrong file\n"
	unit.Source.Files["b.h"] = "#define A 1"
	for range 2 {
		launch, used, err := build(t, p, unit, entry)
		if err != nil {
			t.Fatal(err)
		}
		if launch.Symbol != "_ZN2ns3putILi7EfEEvPT0_b" || used.Registers == 0 || !slices.Equal(used.ParamBytes, []int{8, 1}) {
			t.Errorf("got %s, which uses %+v", launch.Symbol, used)
		}
		if bytes.Contains(launch.Cubin, []byte("tuna_instance")) || p.Compiled() != 1 {
			t.Errorf("the cubin has more than the source, or %d units were compiled", p.Compiled())
		}
	}
}

func TestNVCC_HasCacheEntriesOfItsOwn(t *testing.T) {
	p := openPoolWithNVCC(t)
	const text = "#ifndef __CUDACC_RTC__\n#error not NVRTC\n#endif\n__global__ void put() {}"
	mustBuild(t, p, unitOf(text))
	_, _, err := build(t, p, forNVCC(unitOf(text)), "put")
	if rejection, ok := errors.AsType[*plan.Rejection](err); !ok || !strings.HasPrefix(rejection.Detail, "put.cu:2:2: error") {
		t.Errorf("got %v", err)
	}
}

// scriptedNVCC returns a pool whose nvcc is a shell script.
func scriptedNVCC(t *testing.T, script string) *Pool {
	t.Helper()
	p := openPool(t)
	p.NVCC = &cuda.NVCC{Path: filepath.Join(t.TempDir(), "nvcc"), Version: 12090}
	if err := os.WriteFile(p.NVCC.Path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestNVCC_ADeadlineEndsAllItsProcesses(t *testing.T) {
	scratch := t.TempDir()
	// The grandchild keeps the output open, so Link could not return while it lived.
	p := scriptedNVCC(t, "sleep 600 & wait")
	p.Timeout = 200 * time.Millisecond
	t.Setenv("TMPDIR", scratch)
	_, _, err := build(t, p, forNVCC(unitOf("")), "put")
	if rejection, ok := errors.AsType[*plan.Rejection](err); !ok || rejection.Failure != plan.FailTimeout {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestNVCC_TheMachinesFaultsAreNotTheConfigs(t *testing.T) {
	for _, script := range []string{
		`echo "nvcc error   : 'cicc' died due to signal 9 (Kill signal)"; exit 9`,
		`echo "nvcc fatal   : Failed to preprocess host compiler properties."; exit 1`,
		`echo "cc1plus: fatal error: No space left on device"; exit 1`,
		`kill -KILL $$`,
	} {
		_, _, err := build(t, scriptedNVCC(t, script), forNVCC(unitOf("")), "put")
		if _, blamed := errors.AsType[*plan.Rejection](err); err == nil || blamed {
			t.Errorf("%s gave %#v", script, err)
		}
	}
}

func TestUseNVCC_SaysWhyNoneSuits(t *testing.T) {
	p := scriptedNVCC(t, `[ "$1" = --version ] && echo "release 13.0, V13.0.88" || echo sm_80`)
	t.Setenv("TUNA_NVCC", p.NVCC.Path)
	p.NVCC = nil
	if err := p.UseNVCC(t.Context(), 12040, 80); err == nil || !strings.Contains(err.Error(), "too new for this driver") {
		t.Errorf("got %v", err)
	}
	if err := p.UseNVCC(t.Context(), 0, 70); err == nil || !strings.Contains(err.Error(), "cannot compile for sm_70") {
		t.Errorf("got %v", err)
	}
	if err := p.UseNVCC(t.Context(), 13000, 80); err != nil || p.Version(true) != "nvcc 13.0" {
		t.Errorf("got %v", err)
	}
}
