package manifest_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

func TestPlan(t *testing.T) {
	in := instance(t, files{"kernel.yaml": edited(t,
		"grid: ceil_div(n, THREADS)", "grid: [ceil_div(n, THREADS), 2]\n    shared: 4 * THREADS\n    constants: {weights: x}",
		"{i32: n}]", "{i32: n}, null, {f16: 1}, {i8: -1}, {buffer: \"'w' if n else 'x'\"}]\n"+
			"  - {entry: never, grid: 1, block: 1, when: n < 0}\n  - {entry: empty, grid: 0, block: 1}",
		"buffers:", "buffers:\n  w: {role: workspace, type: u16, shape: [THREADS, 3]}",
		"$", "options: [-std=c++17]\ndefines: {ODD: n % 2 == 1, SCALE: 1 / 4, T: \"'float'\"}")})
	got, err := in.Plan(rules.Values{"THREADS": int64(128)})
	check(t, err)
	want := &plan.Plan{
		Workspaces: []plan.Buffer{{Name: "w", Role: plan.Workspace, Type: "u16", Count: 384, High: 100}},
		Launches: []plan.Launch{{
			Name: "1", Entry: "copy", Grid: [3]int64{8, 2, 1}, Block: [3]int64{128, 1, 1}, Cluster: 1, Shared: 512,
			Unit: &plan.Unit{Options: []string{"-std=c++17", "-DTHREADS=128", "-DODD=0", "-DSCALE=0.25", "-DT=float"}},
			Args: []plan.Arg{
				{Buffer: "x"}, {Buffer: "y"}, {Scalar: []byte{0xE8, 3, 0, 0}}, {}, {Scalar: []byte{0, 0x3C}},
				{Scalar: []byte{0xFF}}, {Buffer: "w"},
			},
			Constants: map[string]string{"weights": "x"},
		}},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(plan.Unit{}, "Source")); diff != "" {
		t.Error(diff)
	}
}

func TestReferenceIsAKernelAFileOrTheDefault(t *testing.T) {
	for want, edits := range map[string][]string{
		"[copy 64]":   nil,
		"[slowly 32]": {"$", "reference: [{entry: slowly, grid: 1, block: 32}]"},
		"[]":          {"  y: {", "  z: {role: reference, type: f32, shape: [n], file: z.npy}\n  y: {expect: z, "},
	} {
		setup, err := instance(t, files{"kernel.yaml": edited(t, edits...), "z.npy": npy("<f4", "False", "(1000,)", 4000)}).Setup()
		check(t, err)
		var got []any
		for _, l := range setup.Reference.Launches {
			got = append(got, l.Entry, l.Block[0])
		}
		if fmt.Sprint(got) != want {
			t.Errorf("the reference is %v, want %s", got, want)
		}
	}
}

func TestOtherSourcesGetOnlyTheMacrosTheyMention(t *testing.T) {
	setup, err := instance(t, files{
		"kernel.yaml": edited(t, "$", "defines: {SIZE: n}\nreference: [{source: other.cu, entry: f, grid: 1, block: 1}]"),
		"other.cu":    "int THREADS_IN_ALL = 2*SIZE;",
	}).Setup()
	check(t, err)
	if got := fmt.Sprint(setup.Reference.Launches[0].Unit.Options); got != "[-DSIZE=1000]" {
		t.Error(got)
	}
}

// npy returns a file as numpy.save writes it, whose data counts up from 1.
func npy(descr, fortran, shape string, size int) string {
	header := fmt.Sprintf("%-117s\n", fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", descr, fortran, shape))
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	for i := range size {
		file = append(file, byte(i+1))
	}
	return string(file)
}

func TestNpy(t *testing.T) {
	with := func(kind, array string) files {
		return files{"kernel.yaml": edited(t, "type: f32, shape: [n]", "type: "+kind+", shape: [2, 3], file: data/x.npy"),
			"data/x.npy": array}
	}
	hashes := map[string]bool{}
	for _, c := range []struct {
		kind, descr, shape string
		size               int
	}{{"f32", "<f4", "(2, 3)", 24}, {"f32", "<f4", "(6,)", 24}, {"f16", "<f2", "(2, 3)", 12}, {"bf16", "<u2", "(2, 3)", 12},
		{"u8", "|u1", "(2, 3)", 6}, {"i64", "<i8", "(2, 3)", 48}} {
		in := instance(t, with(c.kind, npy(c.descr, "False", c.shape, c.size)))
		setup, err := in.Setup()
		check(t, err)
		if x := setup.Buffer("x"); x.Fill != plan.Given || len(x.Data) != c.size || x.Data[0] != 1 || hashes[in.Kernel.Hash] {
			t.Errorf("%v: got %+v, or the hash of other data", c, x)
		}
		hashes[in.Kernel.Hash] = true
	}
	whole := npy("<f4", "False", "(2, 3)", 24)
	for array, want := range map[string]string{
		npy("<f8", "False", "(2, 3)", 48): "x.npy holds <f8, and x needs <f4",
		npy(">f4", "False", "(2, 3)", 24): "x.npy holds >f4",
		npy("<f4", "True", "(2, 3)", 24):  "x.npy is in Fortran order",
		npy("<f4", "False", "(3, 2)", 24): "x.npy has shape [3 2], and x needs [2 3]",
		whole[:len(whole)-4]:              "x.npy holds 5 elements, and x needs 6",
		whole[:40]:                        "x.npy is not a .npy file",
		whole[:8] + "\x00\x00":            "x.npy is not a .npy file",
		whole[:8] + "\x03\x00{}\n":        "x.npy is not a .npy file",
		"1,2,3\n4,5,6\n":                  "x.npy is not a .npy file",
		"":                                "x.npy is not a .npy file",
	} {
		wantMistake(t, firstError(folder(t, with("f32", array))), want)
	}
}
