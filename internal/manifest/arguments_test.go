package manifest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

func withArgs(t *testing.T, args string) files {
	return files{"kernel.yaml": edited(t, "[x, y, {i32: n}]", args)}
}

func defaultLaunch(t *testing.T, changed files) plan.Launch {
	t.Helper()
	in := instance(t, changed)
	call, err := in.Plan(in.Default)
	check(t, err)
	return call.Launches[0]
}

func openPool(t *testing.T) *compile.Pool {
	t.Helper()
	nvrtc, err := cuda.FindNVRTC(0, 80)
	if err != nil {
		t.Skip("needs NVRTC")
	}
	t.Setenv("TUNA_CACHE", t.TempDir())
	pool, err := compile.NewPool(nvrtc)
	check(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// The compiler judges each layout: the offsets that tuna chose become static assertions.
func TestStructsAreLaidOutAsTheCompilerDoes(t *testing.T) {
	pool := openPool(t)
	const tensorMap = "{tensor_map: {buffer: x, type: f32, shape: [n], box: [4]}}"
	for _, c := range []struct{ args, declaration, members string }{
		{"[x, {i32: n}]", "float* a; int b;", "a b"},
		{"[{bool: 1}, {f64: 1}, {i16: 1}, null, {f8e4m3: 1}]", "bool a; double b; short c; int* d; char e;", "a b c d e"},
		{"[{u8: 1}, {struct: [{u8: 1}, {i32: 1}, {u8: 1}]}, {u8: 1}]", "char a; struct { char x; int y; char z; } b; char c;", "a b.x b.y b.z c"},
		{"[{i32: 1}, {struct: [{f32: 1}, {f32: 2}], align: 8}, {i32: 1}]", "int a; float2 b; int c;", "a b.x b.y c"},
		{"[y, " + tensorMap + ", {i32: n}]", "float* a; struct alignas(64) { char x[128]; } b; int c;", "a b c"},
		{"[y, {struct: [" + tensorMap + "], align: 128}]", "float* a; struct alignas(128) { char x[128]; } b;", "a b"},
	} {
		changed := withArgs(t, "[{struct: "+c.args+"}]")
		s := defaultLaunch(t, changed).Args[0].Struct
		text := fmt.Sprintf("struct S { %s };\nstatic_assert(sizeof(S) == %d);\n", c.declaration, s.Size)
		for i, name := range strings.Fields(c.members) {
			text += fmt.Sprintf("static_assert(offsetof(S, %s) == %d);\n", name, s.Members[i].Offset)
		}
		changed["k.cu"] = "#include <cstddef>\n" + text + "__global__ void copy(S) {}"
		if _, err := pool.Link(t.Context(), 80, []plan.Launch{defaultLaunch(t, changed)}); err != nil {
			t.Errorf("%s: %v", c.args, err)
		}
	}
}

func TestBoolAndFP8Scalars(t *testing.T) {
	var got []byte
	for _, a := range defaultLaunch(t, withArgs(t, "[{bool: n}, {bool: n < 5}, {bool: true}, {f8e4m3: 1.5}, {f8e5m2: -2}]")).Args {
		got = append(got, a.Scalar...)
	}
	if want := []byte{1, 0, 1, 0x3C, 0xC0}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestABoolBufferHoldsOnlyZerosAndOnes(t *testing.T) {
	for _, fill := range []string{"uniform", "normal", "bits"} {
		setup, err := instance(t, files{"kernel.yaml": edited(t, "x: {type: f32", "x: {type: bool, fill: "+fill)}).Setup()
		check(t, err)
		if b := setup.Buffer("x"); b.Fill != plan.Uniform || b.Low != 0 || b.High != 1 || b.Bytes() != 1000 {
			t.Errorf("%s gave %+v", fill, b)
		}
	}
	wantMistake(t, firstError(folder(t, files{"kernel.yaml": edited(t, "x: {type: f32", "x: {type: bool, values: 2")})), "x is a bool")
}

func TestTensorMapStrides(t *testing.T) {
	for strides, want := range map[string][]int64{"": {320, 32}, ", strides: [n * 16, 64]": {16000, 64}} {
		m := defaultLaunch(t, withArgs(t, "[{tensor_map: {buffer: x, type: f32, shape: [2, 10, 8], box: [1, 1, 4]"+strides+"}}]")).Args[0].Map
		if got := m.ByteStrides(); !slices.Equal(got, want) {
			t.Errorf("%q gave %v, want %v", strides, got, want)
		}
	}
}

func TestMistakesInArguments(t *testing.T) {
	for args, want := range map[string]string{
		"[{struct: []}]":                                   "14:21: a struct is a list of its members",
		"[{struct: x}]":                                    "14:21: a struct is a list of its members",
		"[{struct: [n]}]":                                  "14:22: a scalar argument needs its type",
		"[{struct: [x], align: 12}]":                       "14:33: an alignment is a power of two",
		"[{struct: [x], i32: 1}]":                          "an argument is",
		"[{i32: 1, align: 8}]":                             "an argument is",
		"[{struct: [{i32: typo}]}]":                        `unknown name "typo"`,
		"[{bool: typo}]":                                   `unknown name "typo"`,
		"[{struct: [&a {struct: [x], align: 16384}, *a]}]": "may take 32764 bytes",
		"[{tensor_map: {buffer: x, type: f32, shape: [2, 8], box: [1, 4], strides: [32, 4]}}]": "1 here, not 2",
	} {
		wantMistake(t, firstError(folder(t, withArgs(t, args))), want)
	}
}

func TestWhatChangesACallChangesTheHash(t *testing.T) {
	const tensorMap = "[{tensor_map: {buffer: x, type: f32, shape: [2, 8], box: [1, 4]"
	seen := map[string]string{}
	for _, edit := range [][2]string{
		{"$", ""},
		{"$", "compiler: nvcc"},
		{"[x, y, {i32: n}]", "[{struct: [x, y, {i32: n}]}]"},
		{"[x, y, {i32: n}]", "[{struct: [y, x, {i32: n}]}]"},
		{"[x, y, {i32: n}]", "[{struct: [x, y]}, {i32: n}]"},
		{"[x, y, {i32: n}]", "[{struct: [x, y, {i32: n}], align: 32}]"},
		{"[x, y, {i32: n}]", tensorMap + "}}]"},
		{"[x, y, {i32: n}]", tensorMap + ", strides: [64]}}]"},
	} {
		hash := instance(t, files{"kernel.yaml": edited(t, edit[0], edit[1])}).Kernel.Hash
		if other, taken := seen[hash]; taken {
			t.Errorf("%q and %q have one hash", edit[1], other)
		}
		seen[hash] = edit[1]
	}
	if hash := instance(t, files{"kernel.yaml": edited(t, "$", "compiler: nvrtc")}).Kernel.Hash; hash != instance(t, nil).Kernel.Hash {
		t.Error("naming the default compiler changed the hash")
	}
}
