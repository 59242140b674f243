package manifest_test

import (
	"strings"
	"testing"
)

func TestUsersSourcesCompile(t *testing.T) {
	pool := openPool(t)
	template := "template <int THREADS, class T, int TWICE, bool ON, class U> " + strings.Replace(source, "  int i",
		"  static_assert(TWICE == 128 && ON && sizeof(T) == 8 && sizeof(U) == 4);\n  int i", 1)
	for name, c := range map[string]struct {
		files         files
		symbol, fails string
	}{
		"C++ linkage": {symbol: "_Z4copyPKfPfi"},
		"C linkage":   {files: files{"k.cu": `extern "C" ` + source}, symbol: "copy"},
		"a namespace": {files: files{"kernel.yaml": edited(t, "entry: copy", "entry: my::copy"),
			"k.cu": "namespace my {" + source + "}"}, symbol: "_ZN2my4copyEPKfPfi"},
		"template arguments": {files: files{
			"kernel.yaml": edited(t, "parameters:", "parameters:\n  T: [double, int]", "entry: copy",
				"entry: copy\n    template: [THREADS, T, max(2 * THREADS, 1), n > 0, float]"),
			"k.cu": template,
		}, symbol: "_Z4copyILi64EdLi128ELb1EfEvPKfPfi"},
		"includes": {files: files{
			"kernel.yaml":     edited(t, "k.cu", "src/k.cu", "$", "include: [lib]\noptions: [-Iother, -DFOUR=4]"),
			"src/k.cu":        "#include \"same.h\"\n#include \"../lib/deep/a.h\"\n# include <deep/a.h>\n#include <c.h>\nstatic_assert(near + far + third == FOUR + 2);\n" + source,
			"src/same.h":      "#pragma once\nconstexpr int near = 1;",
			"lib/deep/a.h":    "#pragma once\n#include \"same.h\"",
			"lib/deep/same.h": "\ufeff#pragma once\r\n#include \"a.h\"\r\nconstexpr int far = 2;",
			"other/c.h":       "#include \"../src/same.h\"\nconstexpr int third = 3; // caf\xe9", "lib/c.h/folder": "",
		}, symbol: "_Z4copyPKfPfi"},
		"headers of one name at two depths": {files: files{
			"k.cu": "#include \"sub/a.h\"\nstatic_assert(top == 1);\n" + source, "sub/a.h": "#include \"../b.h\"\n#include \"b.h\"",
			"b.h": "constexpr int top = 1;", "sub/b.h": "constexpr int below = top;",
		}, symbol: "_Z4copyPKfPfi"},
		"an error in the source": {files: files{"k.cu": strings.Replace(source, "x[i]", "z[i]", 1)},
			fails: `k.cu(3): error: identifier "z" is undefined`},
		"an error in a header": {files: files{"k.cu": "#include \"sub/a.h\"\n" + source, "sub/a.h": "\r\nint f() { return }"},
			fails: "sub/a.h(2): error"},
		"a missing header":    {files: files{"k.cu": "#include \"gone.h\"\n" + source}, fails: `k.cu(1): catastrophic error`},
		"a missing C++ entry": {files: files{"k.cu": strings.Replace(source, "copy", "cpy", 1)}, fails: `did you mean "cpy"?`},
		"a missing entry": {files: files{"k.cu": `extern "C" ` + strings.Replace(source, "copy", "cpy", 1)},
			fails: `no __global__ function is named copy; did you mean "cpy"?`},
		"a bad option": {files: files{"kernel.yaml": edited(t, "$", "options: [--fastest]")}, fails: "--fastest"},
		"cuda_fp16.h": {files: files{"k.cu": "#include <cuda_fp16.h>\nstatic_assert(sizeof(__half) == 2);\n" + source},
			symbol: "_Z4copyPKfPfi"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "cuda_fp16.h" && pool.NVRTC.Includes == nil {
				t.Skip("needs a CUDA toolkit's headers")
			}
			in := instance(t, c.files)
			call, err := in.Plan(in.Default)
			check(t, err)
			_, err = pool.Link(t.Context(), 80, call.Launches)
			if c.fails != "" && (err == nil || !strings.Contains(err.Error(), c.fails)) || call.Launches[0].Symbol != c.symbol {
				t.Errorf("got the symbol %q and %v; want %s%s", call.Launches[0].Symbol, err, c.symbol, c.fails)
			}
		})
	}
}
