package compile

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestLink_ShowsTheErrorAndPointsToNVCC(t *testing.T) {
	p := openPool(t)
	const kernel = "\n__global__ void put(int* p) { *p = 1; }"
	for text, want := range map[string]struct {
		starts string
		nvcc   bool
	}{
		"#include <iostream>" + kernel:                          {`put.cu\(1\).*iostream`, true},
		"int main() { return 0; }" + kernel:                     {`put.cu\(1\).*host function`, true},
		"__device__ std::vector<int>* v;" + kernel:              {`put.cu\(1\).*no member`, true},
		"__global__ void put(int* p) { *p = typo; }":            {`put.cu\(1\).*typo`, false},
		"__device__ void f() { int error; }\nint* = ;" + kernel: {`put.cu\(2\)`, false},
		"__global__ void put_error(float* p) { __shared__ float s[13000]; s[*(int*)p] = 1; __syncthreads(); *p = s[1]; }": {
			`ptxas error.*too much shared data \(0xcb20 bytes, 0xc000 max\)`, false},
	} {
		_, _, err := build(t, p, unitOf(text), "put")
		if err == nil || !regexp.MustCompile("^"+want.starts).MatchString(err.Error()) ||
			strings.Contains(err.Error(), "compiler: nvcc") != want.nvcc {
			t.Errorf("%s\ngave %v", text, err)
		}
	}
}

func TestLink_ReadsTheSignature(t *testing.T) {
	p := openPool(t)
	for text, want := range map[string]Signature{
		"__global__ void put() {}": {},
		"__global__ void __launch_bounds__(96) put(bool, short, int*, float4) {}": {ParamBytes: []int{1, 2, 8, 16}, MaxThreads: 96},
		"struct Big { char b[5000]; }; __global__ void put(int, Big) {}":          {ParamBytes: []int{4, 5000}},
	} {
		_, used, err := build(t, p, unitOf(text), "put")
		if err != nil || !slices.Equal(used.ParamBytes, want.ParamBytes) || used.MaxThreads != want.MaxThreads {
			t.Errorf("%s gave %+v (%v)", text, used.Signature, err)
		}
	}
}
