package compile

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// unitOf returns a unit of one file, put.cu.
func unitOf(text string, options ...string) *plan.Unit {
	source := &plan.Source{Name: "put.cu", Files: map[string]string{"put.cu": text}, Hash: text}
	return &plan.Unit{Source: source, Options: options}
}

func build(t *testing.T, p *Pool, unit *plan.Unit, entry string) (plan.Launch, Resources, error) {
	t.Helper()
	launches := []plan.Launch{{Entry: entry, Unit: unit}}
	used, err := p.Link(t.Context(), 80, launches)
	if err != nil {
		return plan.Launch{}, Resources{}, err
	}
	return launches[0], used[0], nil
}

func mustBuild(t *testing.T, p *Pool, unit *plan.Unit) plan.Launch {
	t.Helper()
	launch, _, err := build(t, p, unit, "put")
	if err != nil {
		t.Fatal(err)
	}
	return launch
}

func stdClaims(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("testdata/std.cu")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestStdHeaders_InEveryDialect(t *testing.T) {
	p := openPool(t)
	for _, dialect := range []string{"-std=c++11", "-std=c++17", "-std=c++20"} {
		mustBuild(t, p, unitOf(stdClaims(t), dialect, "-DT=1", "-DN=2"))
	}
}

func TestStdHeaders_TheRealOnesAgree(t *testing.T) {
	unit := unitOf(stdClaims(t), "-std=c++17")
	unit.NVCC = true
	mustBuild(t, openPoolWithNVCC(t), unit)
}

func TestStdHeaders_EveryConstantHasTheRealValue(t *testing.T) {
	p := openPoolWithNVCC(t)
	var source strings.Builder
	var names []string
	for _, header := range []string{"stdint.h", "limits.h", "float.h", "math.h"} {
		source.WriteString("#include <" + header + ">\n")
		for _, match := range regexp.MustCompile(`#define (\w+) `).FindAllStringSubmatch(stdHeaders()[stdPrefix+header], -1) {
			names = append(names, match[1])
		}
	}
	source.WriteString("__device__ double table[][2] = {\n")
	for _, name := range names {
		source.WriteString("{double(" + name + "), sizeof(" + name + ")},\n")
	}
	source.WriteString("};\n__global__ void put(double* p) { *p = table[threadIdx.x][0]; }\n")

	const rowBytes = 16
	table := func(nvcc bool) []byte {
		unit := unitOf(source.String())
		unit.NVCC = nvcc
		file, err := openCubin(mustBuild(t, p, unit).Cubin)
		if err != nil {
			t.Fatal(err)
		}
		data, err := file.Section(".nv.global.init").Data()
		if err != nil || len(data) != rowBytes*len(names) {
			t.Fatalf("the table has %d bytes for %d names (%v)", len(data), len(names), err)
		}
		return data
	}
	ours, theirs := table(false), table(true)
	for i, name := range names {
		if !bytes.Equal(ours[rowBytes*i:][:rowBytes], theirs[rowBytes*i:][:rowBytes]) {
			t.Errorf("%s differs from the host's", name)
		}
	}
}

func TestStdHeaders_WhatNVCCImpliesNeedsNoInclude(t *testing.T) {
	const text = `__global__ void put(float* p, int64_t n) {
		*p = p == NULL ? -INFINITY : std::sqrt(M_PI) + INT_MAX + std::is_same_v<int, float>; }`
	mustBuild(t, openPool(t), unitOf(text))
}

func TestStdHeaders_ASourcesOwnDefinitionsStand(t *testing.T) {
	p := openPool(t)
	mustBuild(t, p, unitOf("using uint64_t = unsigned long long; constexpr float INFINITY = 1e30f;\n"+
		"__global__ void put(uint64_t* p) { *p = INFINITY > M_PI * 0 + *p; }", "-DM_PI=3"))

	const text = "#include <math.h>\n#include <cmath>\n__global__ void put(int* p) { *p = MINE * M_PI; }"
	gathered := unitOf(text)
	gathered.Source.Files["math.h"] = "#define MINE 2\n"
	mustBuild(t, p, gathered)
}

func TestStdHeaders_BesideTheToolkits(t *testing.T) {
	p := openPool(t)
	if p.NVRTC.Includes == nil {
		t.Skip("needs the toolkit's headers")
	}
	const toolkit = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <cub/block/block_reduce.cuh>\n"
	mustBuild(t, p, unitOf(toolkit+stdClaims(t)))
}

func TestStdHeaders_WithoutAToolkit(t *testing.T) {
	nvrtc := openPool(t).NVRTC
	files := withStdHeaders(map[string]string{"put.cu": stdClaims(t)}, false)
	program, err := nvrtc.Compile("put.cu", files, []string{"-arch=sm_80"}, nil)
	if err != nil || program.Cubin == nil {
		t.Errorf("%v\n%s", err, program.Log)
	}
}
