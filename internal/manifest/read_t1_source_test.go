package manifest_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

func TestT1Macros(t *testing.T) {
	const mentions = "// block_size_z\nint a = kernel_tuner + grid_size_x + grid_size_y + block_size_x + block_size_y;"
	for want, edits := range map[string][]string{
		"-DBX=64 -DPAD=1 -Dkernel_tuner=1 -Dgrid_size_x=16 -Dblock_size_x=64 -Dgrid_size_y=1 -Dblock_size_y=1": nil,
		// A parameter or an option of the same name stands.
		"-Dgrid_size_y=5 -Dblock_size_x=64 -DPAD=1 -Dkernel_tuner=1 -Dgrid_size_x=16 -Dblock_size_y=1": {
			"BX", "block_size_x", "-std=c++17", `-std=c++17", "-Dgrid_size_y=5`},
		// Kernel Tuner cannot run this one.
		"-DBX=64 -DPAD=1 -Dkernel_tuner=1": {`"ProblemSize": [1000], "GridDivX": ["BX", "PAD"],`, "", "ProblemSize[0]", "1000"},
	} {
		changed := t1With(edits...)
		changed["k.cu"] = mentions
		if got := strings.Join(defaultLaunch(t, changed).Unit.Options[1:], " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestT1Options(t *testing.T) {
	for list, want := range map[string]string{
		`[""]`: "",
		`["-std=c++17  --use_fast_math", " ", ""]`:                         "-std=c++17|--use_fast_math|",
		`["-I", "lib", "-DA=1 + 2"]`:                                       "-DA=1 + 2|",
		`["--gpu-architecture=compute_61", "-arch", "sm_52", "-lineinfo"]`: "-lineinfo|",
	} {
		options := defaultLaunch(t, t1With(`["-std=c++17"]`, list)).Unit.Options
		if got := strings.Join(options, "|"); got != want+"-DBX=64|-DPAD=1" {
			t.Errorf("%s gave %s", list, got)
		}
	}
}

func TestT1TypeNames(t *testing.T) {
	launch := defaultLaunch(t, t1With(`"Stream": null`, `"KernelTypeNames": ["float", "unsigned int"]`))
	if launch.Entry != "copy<float, unsigned int>" {
		t.Errorf("the entry is %s", launch.Entry)
	}
}

func TestT1SourceInTheFolderAbove(t *testing.T) {
	top := filepath.Dir(folder(t, files{"inputs/t1.json": t1, "inputs/taps.bin": "abc"}))
	check(t, firstError(filepath.Join(top, "inputs/t1.json")))
}

// Kernel Tuner rewrites these two before it compiles. NVRTC gives them the same meaning as macros.
func TestT1UnrollFactorsAndParametersInTheName(t *testing.T) {
	pool := openPool(t)
	cubin := func(factor, pragma string) []byte {
		changed := t1With(`"PAD", "Type": "int", "Values": "[1, 2] + list(range(8, 9))"}`,
			`"PAD", "Values": "[1]"}, {"Name": "loop_unroll_factor", "Values": "[`+factor+`]"}`, `"copy"`, `"copy<BX>"`)
		changed["k.cu"] = "template <int N> __global__ void copy(float* p, int n) {\n" + pragma +
			"\nfor (int i = 0; i < n; i++) p[i * N] *= p[i]; }"
		launches := []plan.Launch{defaultLaunch(t, changed)}
		_, err := pool.Link(t.Context(), 80, launches)
		check(t, err)
		if launches[0].Symbol != "_Z4copyILi64EEvPfi" {
			t.Errorf("the symbol is %s", launches[0].Symbol)
		}
		return launches[0].Cubin
	}
	const pragma = "#pragma unroll loop_unroll_factor"
	plain := cubin("0", "")
	if !bytes.Equal(cubin("0", pragma), plain) {
		t.Error("a factor of 0 is not the same as no pragma")
	}
	if two := cubin("2", pragma); bytes.Equal(two, plain) || !bytes.Equal(two, cubin("2", "#pragma unroll 2")) {
		t.Error("the factor does not reach the pragma")
	}
}
