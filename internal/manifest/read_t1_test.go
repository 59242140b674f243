package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

const t1 = `{
	"General": {"Unheard": "of"},
	"ConfigurationSpace": {
		"TuningParameters": [
			{"Name": "BX", "Type": "int", "Values": "[32 * j for j in range(1, 4)]", "Default": [64]},
			{"Name": "PAD", "Type": "int", "Values": "[1, 2] + list(range(8, 9))"}],
		"Conditions": [{"Expression": "32 < BX * PAD <= 256", "Parameters": ["BX"]}]},
	"KernelSpecification": {
		"Language": "CUDA", "KernelName": "copy", "KernelFile": "k.cu", "CompilerOptions": ["-std=c++17"], "Stream": null,
		"LocalSize": {"X": "BX"}, "GlobalSize": {"X": "4096"}, "GlobalSizeType": "CUDA",
		"ProblemSize": [1000], "GridDivX": ["BX", "PAD"],
		"Arguments": [
			{"Name": "in", "Type": "float4", "MemoryType": "Vector", "Size": "ProblemSize[0] + max(PAD)", "FillType": "Random"},
			{"Name": "out", "Type": "half", "MemoryType": "Vector", "Size": "ProblemSize[0] * PAD", "AccessType": "WriteOnly", "FillValue": 3},
			{"Name": "taps", "Type": "uint8", "MemoryType": "Symbol", "Size": 3, "FillType": "BinaryRaw", "DataSource": "taps.bin"},
			{"Type": "float", "MemoryType": "Local", "Size": "BX"},
			{"Type": "int32", "MemoryType": "Scalar", "FillValue": 7}],
		"ReferenceArguments": [{"Name": "r", "TargetName": "out", "FillType": "Constant", "FillValue": 5, "ValidationThreshold": 0.01}]}}`

func t1With(pairs ...string) files {
	return files{"kernel.yaml": strings.NewReplacer(pairs...).Replace(t1), "taps.bin": "abc"}
}

func TestT1(t *testing.T) {
	in := instance(t, t1With())
	setup, err := in.Setup()
	check(t, err)
	call, err := in.Plan(rules.Values{"BX": int64(32), "PAD": int64(2)})
	check(t, err)
	l := call.Launches[0]
	got := fmt.Sprintln(in.Problem, in.Default, setup.Buffer("out").Tolerance, l.Grid, l.Block, l.Shared, l.Unit.Options, l.Constants, l.Args)
	for _, b := range setup.Buffers {
		got += fmt.Sprintln(b.Name, b.Role, b.Type, b.Count, b.Low, b.High, string(b.Data), b.Cold)
	}
	const want = `size_x=1000 BX=64 PAD=1 0.01 [16 1 1] [32 1 1] 128 [-std=c++17 -DBX=32 -DPAD=2] map[taps:taps] [{[] in <nil> <nil>} {[] out <nil> <nil>} {[7 0 0 0]  <nil> <nil>}]
in input f32 4032 -1 1  true
out inout f16 8000 3 3  false
taps input u8 3 0 100 abc true
out (expected) reference f16 8000 5 5  false
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestT1GlobalSize(t *testing.T) {
	for counts, want := range map[string]int64{"CUDA": 4096, "OpenCL": 64} {
		in := instance(t, t1With(`, "GridDivX": ["BX", "PAD"]`, "", `Type": "CUDA"`, `Type": "`+counts+`"`))
		call, err := in.Plan(in.Default)
		check(t, err)
		if got := call.Launches[0].Grid[0]; got != want {
			t.Errorf("a GlobalSize of type %s gives %d blocks, want %d", counts, got, want)
		}
	}
}

func TestT1ThatCannotRunCanBeCounted(t *testing.T) {
	for _, c := range [][3]string{
		{`"Language": "CUDA"`, `"Language": "OpenCL"`, ":9:15: the kernel is in OpenCL"},
		{"k.cu", "gone.cu", ":9:59: open "},
		{`"half"`, `"custom"`, ":14:28: arguments of type custom are not supported"},
		{`"Random"`, `"Script"`, `FillType cannot be "script"`},
		{`, "DataSource": "taps.bin"`, "", "DataSource is missing"},
		{`"TargetName": "out"`, `"TargetName": "ot"`, `unknown buffer "ot"`},
	} {
		in := instance(t, t1With(c[0], c[1]))
		space, err := in.Space(nil)
		check(t, err)
		if got := space.Count().Legal; got != 6 {
			t.Errorf("%s: %v configs, want 6", c[1], got)
		}
		_, err = in.Setup()
		wantMistake(t, err, c[2])
		wantMistake(t, in.Kernel.Runnable(), c[2])
	}
	wantMistake(t, firstError(folder(t, t1With("32 < BX", "32 < < BX"))), `:7:39: unexpected "<"`)
}
