package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
)

func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	for _, c := range [][3]string{
		{"source", "version: 2\nsauce: 1\nsource", "1:10: this is a version 2 manifest"},
		{"source", "sorce", `1:1: unknown key "sorce"; did you mean "source"?`},
		{"k.cu", "gone.cu", "1:9: open "},
		{"$", "extends: gone.yaml", "15:10: open "},
		{"$", "extends: kernel.yaml", "15:10: manifests extend each other in a circle"},
		{"$", "shapes: []", "1:1: this is a shapes file"},
		{"$", "options: -O3 -lineinfo", "15:10: give options as a list"},
		{"{n: 1000}", "{n: 0}", "2:17: expected a positive whole number"},
		{"{n: 1000}", "{n: {default: 1000, multiple_of: 32}}", "2:27: n must be a multiple of 32"},
		{"{n: 1000}", "{n: 1, count: 2}", "2:20: count means something else"},
		{"{n: 1000}", "{n: 1, sms: 2}", "2:20: the name sms is already in use"},
		{"{n: 1000}", "{n: 1, a-b: 2}", `2:20: "a-b" cannot be a name`},
		{"$", "attributes: {mode: {values: [a, b], default: c}}", "15:46: the default is not one of the values"},
		{"$", "attributes: {mode: {default: c}}", "15:14: mode needs values"},
		{"[64, 128]", "[]", "4:12: there are no values"},
		{"[64, 128]", "", "4:3: THREADS has no values"},
		{"[64, 128]", "[64, null]", "4:17: a value is missing"},
		{"[64, 128]", "range(5000)", "4:3: a kernel can have 64 parameters of 4096 values"},
		{"[64, 128]", "range(10**9)", "4:12: a list or string is longer"},
		{"[64, 128]", "{values: [64], default: 32}", "4:36: the default is not one of the values"},
		{"[64, 128]", "{values: [64], macro: a b}", `4:3: "a b" cannot be a macro`},
		{"$", "defines: {THREADS: 1}", "15:11: the macro THREADS is defined twice"},
		{"$", "let: {a: b + 1, b: a}", "15:10: b is defined in terms of itself"},
		{"$", "let: {a: }", "15:7: a has no value"},
		{"$", "requires: [THREADS > 1]", "15:12: all configs share this, so it cannot depend on the parameter THREADS"},
		{"THREADS <= 1024", "THREADZ <= 1024", `6:5: unknown name "THREADZ"; did you mean "THREADS"?`},
		{"THREADS <= 1024", "THREADS > 1 && n > 1", `6:18: unexpected "&": write and`},
		{"THREADS <= 1024", `"THREADS = 64"`, `6:14: unexpected "=": compare with ==`},
		{"THREADS <= 1024", `open("f")`, "6:5: unknown function open"},
		{"THREADS <= 1024", `THREADS < "a"`, `6:5: constraint "THREADS < \"a\"": cannot apply <`},
		{"- THREADS <= 1024", "small: [THREADS < 1]", "6:10: a rule is one condition"},
		{"x: {type: f32", "x: {type: f33", `8:13: type cannot be "f33"; did you mean "f32"?`},
		{"x: {type: f32, ", "x: {", "8:6: type is missing"},
		{"shape: [n]", "shape: [n + THREADS]", "8:25: all configs share this"},
		{"shape: [n]", "shape: max(n, 8)", `8:32: unknown key "8)"; between braces`},
		{"shape: [n]", "shape: [n, n, n, n, n]", "8:25: x would have more than 2^40 elements"},
		{"shape: [n]", "shape: [n], range: [2, 1]", "8:37: a range is [low, high]"},
		{"shape: [n]", "shape: [n], values: [1, 2]", "8:38: x has 1000 elements, not 2"},
		{"shape: [n]", "shape: [n], file: gone.npy", "8:36: stat "},
		{"shape: [n]", "shape: [n], expect: y", "8:3: x expects an answer"},
		{"role: output, ", "", "1:1: no buffer is an output"},
		{"role: output", "role: outptu", `9:13: role cannot be "outptu"; did you mean "output"?`},
		{"  y: {", "  z: {role: reference, type: f32, shape: [n]}\n  y: {expect: z, ", "10:3: nothing writes z"},
		{"    block: THREADS\n", "", "11:5: block is missing"},
		{"ceil_div(n, THREADS)", "n / THREADS", "12:11: 15.625 is not a whole number; divide with //"},
		{"ceil_div(n, THREADS)", "n // 0", "12:11: division by zero"},
		{"ceil_div(n, THREADS)", "[1, 1, 1, 1]", "12:11: expected up to three sizes"},
		{"ceil_div(n, THREADS)", "ceil_div(n, THREADS", `12:30: expected ")"`},
		{"[x, y,", "[x, yy,", `14:15: unknown buffer "yy"; did you mean "y"?`},
		{"{i32: n}", "n", "14:18: a scalar argument needs its type, such as {i32: n}"},
		{"{i32: n}", "2.5", "14:18: a scalar argument needs its type"},
		{"{i32: n}", "{u8: n}", "14:23: 1000 does not fit in u8"},
		{"{i32: n}", "{i32: n, f32: n}", "14:18: an argument is"},
		{"$", "tolerance: -1", "15:12: a tolerance cannot be negative"},
	} {
		wantMistake(t, firstError(folder(t, files{"kernel.yaml": edited(t, c[0], c[1])})), "kernel.yaml:"+c[2])
	}
}

func TestWaysToWriteValues(t *testing.T) {
	for _, text := range []string{
		"[64, 128]", `["64", 0x80]`, "[64, 128, 64]", "[2**6, 1 << 7]", "range(64, 129, 64)", "[2**i for i in range(6, 8)]",
		`"[64] + [128]"`, "{values: [64, 128]}", "\n    - 64\n    - 1_28",
	} {
		in := instance(t, files{"kernel.yaml": edited(t, "[64, 128]", text)})
		if diff := cmp.Diff(rules.List{int64(64), int64(128)}, in.Kernel.Rules.Parameters[0].Values); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
	in := instance(t, files{"kernel.yaml": edited(t, "parameters:",
		"parameters:\n  T: [float, unsigned int, 0.5f, 'pair<a, b>', True, 1.5]")})
	if diff := cmp.Diff(rules.List{"float", "unsigned int", "0.5f", "pair<a, b>", true, 1.5},
		in.Kernel.Rules.Parameters[0].Values); diff != "" {
		t.Error(diff)
	}
}

func TestHash(t *testing.T) {
	const header = `#include "a.h"` + "\n"
	with := func(pairs ...string) string {
		return edited(t,
			append([]string{"$", "attributes: {mode: [a, b]}\nlet: {per: THREADS}", "n, THREADS)", "n, per)"}, pairs...)...)
	}
	hash := func(name, text string) string {
		all := files{"kernel.yaml": with(), "k.cu": header + source, "a.h": `#include "sub/b.h"`, "sub/b.h": "// b\n"}
		all[name] = text
		return instance(t, all).Kernel.Hash
	}
	base := hash("unused.h", "")
	for what, got := range map[string]string{
		"the source":             hash("k.cu", header+source+"int more;"),
		"a header's header":      hash("sub/b.h", "int c;\n"),
		"an option":              hash("kernel.yaml", with("$", "options: [--use_fast_math]")),
		"a define":               hash("kernel.yaml", with("$", "defines: {A: 1}")),
		"a definition in a grid": hash("kernel.yaml", with("per: THREADS", "per: THREADS // 2")),
		"an argument":            hash("kernel.yaml", with("i32", "u32")),
		"the tolerance":          hash("kernel.yaml", with("$", "tolerance: 1")),
		"an attribute's default": hash("kernel.yaml", with("[a, b]", "[b, a]")),
	} {
		if got == base {
			t.Errorf("changing %s kept the hash", what)
		}
	}
	for what, got := range map[string]string{
		"a comment in a header": hash("sub/b.h", "// c\n"),
		"the source's layout":   hash("k.cu", "// Copies.\n"+header+strings.ReplaceAll(source, "  ", "\n\t")),
		"another value":         hash("kernel.yaml", with("[64, 128]", "{values: [32, 64, 128], default: 128}")),
		"another constraint":    hash("kernel.yaml", with("<= 1024", "<= 512", "$", "prune: [THREADS > 1]")),
		"another size":          hash("kernel.yaml", with("1000", "2000")),
		"comments, spacing":     hash("kernel.yaml", with("source", "# Ядро\nsource", "n, per)", " n,per )")),
		"a BOM and CRLF":        hash("kernel.yaml", "\ufeff"+strings.ReplaceAll(with(), "\n", "\r\n")),
		"those in the source":   hash("k.cu", "\ufeff"+strings.ReplaceAll(header+source, "\n", "\r\n")),
	} {
		if got != base {
			t.Errorf("%s changed the hash", what)
		}
	}
}

func TestHashIgnoresHowThePathIsSpelt(t *testing.T) {
	shared := filepath.Dir(folder(t, files{"a.h": ""}))
	path := folder(t, files{"kernel.yaml": edited(t, "$", "include: "+shared), "k.cu": "#include <a.h>\n" + source})
	t.Chdir(filepath.Dir(path))
	hashes := map[string]bool{}
	for _, ref := range []string{path, "kernel.yaml", ".", "../" + filepath.Base(filepath.Dir(path))} {
		k, err := kernels.Load(ref)
		check(t, err)
		hashes[k.Hash] = true
		if len(hashes) > 1 || k.Origin != path {
			t.Errorf("%s has another hash, or the origin %s", ref, k.Origin)
		}
	}
}

func TestCopiesOfBuiltinsAreTheSameKernels(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("../../kernels")))
	for _, name := range kernels.Builtins() {
		builtin, err := kernels.Load(strings.ToUpper(name))
		check(t, err)
		copied, err := kernels.Load(filepath.Join(dir, name))
		check(t, err)
		if builtin.Hash != copied.Hash || builtin.Origin != name {
			t.Errorf("%s from %s has hash %s, and its copy %s", name, builtin.Origin, builtin.Hash, copied.Hash)
		}
	}
}

func TestExtends(t *testing.T) {
	in := instance(t, files{"base/kernel.yaml": baseManifest, "base/k.cu": source, "kernel.yaml": `
extends: base/kernel.yaml
parameters: {THREADS: [2048], UNROLL: [2]}
constraints: {THREADS <= 1024: null}`})
	call, err := in.Plan(in.Default)
	check(t, err)
	if got := fmt.Sprint(in.Default, " ", call.Launches[0].Unit.Source.Name,
		in.Check(in.Default)); got != "THREADS=2048 UNROLL=2 base/k.cu<nil>" {
		t.Error(got)
	}
}

// Each value of a manifest and of a T1 file in turn is replaced by one of the wrong kind.
func TestAnyWrongValueIsAMistakeAndNoCrash(t *testing.T) {
	full := edited(t, "{n: 1000}", "{n: {default: 8, max: 9}}", "[64, 128]", "{values: [64], default: 64, when: n, macro: M}",
		"{i32: n}]", "{tensor_map: {buffer: x, type: f32, shape: n, box: 1}}]\n    template: [n]\n    constants: {c: x}\n    source: k.cu",
		"buffers:", "buffers:\n  v: {type: i8, shape: 1, values: [1]}\n  r: {type: i8, shape: 1, range: [0, 1], when: n}",
		"$", "attributes: {a: {values: [p], default: p, normalize: a}, t: {length: 2}}\nlet: {b: n}\nrequires: {c: b}\nprune: [b]\ndefines: {D: b}\n"+
			"options: [-Ilib]\nwork: {flops: b}\ncublas: {type: f32, m: n, n: n, k: n}")
	path := folder(t, files{"taps.bin": "abc"})
	for _, text := range []string{full, t1} {
		var root yaml.Node
		check(t, yaml.Unmarshal([]byte(text), &root))
		try := func() error {
			data, err := yaml.Marshal(&root)
			check(t, err)
			check(t, os.WriteFile(path, data, 0o644))
			return firstError(path)
		}
		check(t, try())
		var visit func(*yaml.Node)
		visit = func(parent *yaml.Node) {
			for i, right := range parent.Content {
				if parent.Kind == yaml.MappingNode && i%2 == 0 {
					continue
				}
				for _, wrong := range []any{nil, "", -1, "'x'", []any{}, []any{[]any{nil}}, map[string]any{}} {
					parent.Content[i] = new(yaml.Node)
					check(t, parent.Content[i].Encode(wrong))
					if err := try(); err != nil && !input.IsMistake(err) {
						t.Errorf("%#v on line %d: %v", wrong, right.Line, err)
					}
				}
				parent.Content[i] = right
				visit(right)
			}
		}
		visit(&root)
	}
}

func TestDigitsOfAnyScript(t *testing.T) {
	plain := instance(t, nil)
	other := instance(t, files{"kernel.yaml": edited(t, "{n: 1000}", "{n: １０ * १००}", "[64, 128]", "[６４, ١٢٨]")})
	if got, want := fmt.Sprint(other.Problem, other.Kernel.Rules.Parameters[0].Values),
		fmt.Sprint(plain.Problem, plain.Kernel.Rules.Parameters[0].Values); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
