package shapes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

const clean = `name: model
kernel: gemm
defaults: {format: nf4, m: [1, 16], count: 80}
shapes:
  - {name: qkv, n: 10240, k: 8192}
  - {name: out, n: 8192, k: 8192, m: 4, count: 2}
`

const cleanJobs = "qkv*80 format=nf4 k=8192 m=1 n=10240; qkv*80 format=nf4 k=8192 m=16 n=10240; out*2 format=nf4 k=8192 m=4 n=8192"

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

// The path is absolute because some tests change folder.
var kernelsPath, _ = filepath.Abs("../../kernels")

// load reads text from a folder that also has the starter kernel, in starter/.
func load(t *testing.T, text string, sets ...string) (*File, error) {
	t.Helper()
	dir := t.TempDir()
	if strings.Contains(text, "/") {
		check(t, os.CopyFS(dir, os.DirFS(kernelsPath)))
	}
	check(t, os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(text), 0o644))
	return Load(filepath.Join(dir, "s.yaml"), sets)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantJobs(t *testing.T, file *File, err error, want string) {
	t.Helper()
	if err != nil {
		t.Errorf("%v; want %s", err, want)
		return
	}
	var jobs []string
	for _, j := range file.Jobs {
		jobs = append(jobs, fmt.Sprintf("%s*%d %s", j.Name, j.Count, j.Problem))
	}
	if got := strings.Join(jobs, "; "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantMistake(t *testing.T, err error, want string) {
	t.Helper()
	if !input.IsMistake(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got  %v\nwant the user's mistake: %s", err, want)
	}
}

func TestBuiltins(t *testing.T) {
	sizes := map[string]int{"llama70b.yaml": 28, "mistral7b.yaml": 28, "mixtral8x7b.yaml": 28, "mixtral8x7b-moe.yaml": 28,
		"llama8b.yaml": 28, "qwen3-30b-a3b.yaml": 28, "glm45-air.yaml": 56, "mlp.yaml": 96}
	for _, name := range Builtins() {
		file, err := Load(name, nil)
		check(t, err)
		if !file.Builtin || len(file.Jobs) != sizes[name] {
			t.Errorf("%s: built in %v with %d jobs, want %d", name, file.Builtin, len(file.Jobs), sizes[name])
		}
	}
	_, err := Load("llama7b.yaml", nil)
	wantMistake(t, err, `did you mean "llama70b.yaml"?`)
	_, err = Load("elsewhere/llama70b.yaml", nil)
	wantMistake(t, err, "no such file")

	t.Chdir(t.TempDir())
	check(t, os.WriteFile("llama70b.yaml", []byte(clean), 0o644))
	file, err := Load("llama70b.yaml", nil)
	wantJobs(t, file, err, cleanJobs)
	if file.Builtin || file.Name != "model" {
		t.Errorf("a file gave way to the built-in one: %+v", file)
	}
}

func TestHoweverItWasSaved(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	check(t, err)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "UTF-16": wide, "CRLF": edited("\n", "\r\n"), "CR": edited("\n", "\r"),
		"Latin-1": "# caf\xe9\n" + clean, "from a web page": edited(" ", "\u00a0"), "spacing": edited(", ", " ,\t", "\n", "  \n\n"),
		"markers": "---\n" + clean + "...\n---\n", "case": edited("nf4", "NF4", "gemm", "GEMM"),
		"the default kernel": edited("kernel: gemm", "version: 1"),
		"quoted":             edited("10240", `"10240"`, "80", "' 80 '"),
		"numbers":            edited("10240", "10_240", "8192", "8.192e3", "16", "0x10", "80", "080", "m: 4", "m: +4.0"),
		"full width":         edited("10240", "１０２４０"), "Arabic digits": edited("10240", "١٠٢٤٠"),
		"defaults spelt out": edited("nf4", "nf4, group: 0, zeros: no, act: FP16"),
		"repeats":            edited("[1, 16]", "[1, 16, 1]"), "a range": edited("[1, 16]", "{from: 1, to: 20, step: 15}"),
		"anchors": edited("shapes:", "x-base: &base {k: &k 8192, n: 1}\nshapes:", "10240, k: 8192", "10240, <<: *base", "n: 8192",
			"n: *k"),
		"JSON": "\t" + `{"name":"model","defaults":{"format":"nf4","m":[1,16],"count":80},` + "\n\t" +
			`"shapes":[{"name":"\u0071kv","n":10240,"k":8192},{"name":"out","n":8192,"k":8192,"m":4,"count":2}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			file, err := load(t, text)
			wantJobs(t, file, err, cleanJobs)
		})
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range [][3]string{
		{clean, "", ":1: the file is empty"},
		{clean, "# soon\n", ":1: the file is empty"},
		{clean, "shapes: []", ":1:9: there are no shapes"},
		{clean, "- {n: 1}", ":1:1: expected a mapping"},
		{clean, clean + "---\n" + clean, ":8:1: a second document"},
		{clean, clean + "#" + strings.Repeat(" ", 1<<20), " is larger than the limit of 1 MiB"},
		{clean, clean + "  -\n", ":7:4: the shape is empty"},
		{"name: model", "version: 2\nnovel: 1", ":1:10: this is a version 2 shapes file"},
		{"shapes", "shpaes", `:4:1: unknown key "shpaes"; did you mean "shapes"?`},
		{"format", "fromat", `:3:12: unknown key "fromat"; did you mean "format"?`},
		{"n: 10240", "N: 10240", `:5:17: unknown key "N"; did you mean "n"?`},
		{"n: 10240", "n:10240", `:5:17: unknown key "n:10240"; put a space`},
		{"n: 10240", "n: 10,240", `:5:20: 10,240 seems to have a thousands separator`},
		{"n: 10240", "n: 1, n: 2", `:5:23: "n" is given twice`},
		{"n: 10240", "n: 1, stages: 2", ":5:23: stages is a tunable parameter"},
		{"n: 10240, ", "", ":5:5: the dimension n is missing"},
		{"10240", "", ":5:17: n has no value"},
		{"10240", "0", ":5:20: n must be positive"},
		{"10240", "-8", ":5:20: n must be positive"},
		{"10240", "1e30", ":5:20: n is 1000"},
		{"10240", "99999999999999999999", ":5:20: n is 1000"},
		{"10240", "1.5", ":5:20: n must be a whole number"},
		{"10240", "true", ":5:20: n must be a whole number"},
		{"10240", ".nan", ":5:20: n must be a whole number"},
		{"10240", "4194304", ":5:5: qkv (format=nf4 k=8192 m=1 n=4194304): n * k is at most"},
		{"10240", "*wide", ":5: not valid YAML or JSON: unknown anchor"},
		{"10240, k: 8192", "10240, k: 100", ":5:30: k must be a multiple of 32"},
		{"10240, k: 8192}", "10240, k: 8192", ":5: not valid YAML"},
		{"nf4", "nf5", `:3:20: format cannot be nf5; did you mean "nf4"?`},
		{"nf4", "table4", ":5:5: qkv (format=table4 k=8192 m=1 n=10240): table4, and no other"},
		{"nf4", "table4, table: [1, 2]", ":3:35: table must be a list of 16 numbers"},
		{"[1, 16]", "[]", ":3:25: m has no value"},
		{"[1, 16]", "[1, [2]]", ":3:32: expected a single value"},
		{"[1, 16]", "{from: 8, to: 1}", ":3:28: the range never gets from 8 to 1"},
		{"[1, 16]", "{from: 1, to: 8, times: 1}", ":3:28: the range never gets"},
		{"[1, 16]", "{from: 1}", ":3:28: a range has from and to"},
		{"[1, 16]", "{from: 1, to: 1e15}", ":3:28: this makes more than the limit of 10000 problems"},
		{"10240, k: 8192", "1:1000, k: 32:32000:32", ":5:5: this makes more than the limit"},
		{"count: 2", "count: 0", ":6:48: count must be positive"},
		{"count: 2", "count: [1, 2]", ":6:41: count needs one value"},
		{"gemm", "gem", `:2:9: kernel "`},
	} {
		_, err := load(t, edited(c[0], c[1]))
		wantMistake(t, err, "s.yaml"+c[2])
	}
}

func TestSweeps(t *testing.T) {
	const sixteen = "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,1.5"
	for _, c := range []struct{ text, sets, want string }{
		{"shapes: [{n: 8, k: 32, m: [1, 2:8:x2]}]", "n=1",
			"shape1*1 format=fp4 k=32 m=1 n=1; shape1*1 format=fp4 k=32 m=2 n=1; shape1*1 format=fp4 k=32 m=4 n=1; shape1*1 format=fp4 k=32 m=8 n=1"},
		{"shapes: [{name: a, n: 8, k: 32}]", "format=q4_0,Q8_0 m=3 m=1,16 count=5",
			"a*5 format=q4_0 k=32 m=1 n=8; a*5 format=q4_0 k=32 m=16 n=8; a*5 format=q8_0 k=32 m=1 n=8; a*5 format=q8_0 k=32 m=16 n=8"},
		{"shapes: [{name: a, m: 1, n: 8, k: 32, format: q4_0, group: [0, 32]}]", "", "a*1 format=q4_0 k=32 m=1 n=8"},
		{"defaults: {m: 1, n: 8, k: 32}\nshapes: [{name: a, count: 2}, {name: 層}, {name: a, format: FP4, count: 3}]", "",
			"a*5 format=fp4 k=32 m=1 n=8; 層*1 format=fp4 k=32 m=1 n=8"},
		{"shapes: [{name: a, m: 1, n: 8, k: 32, format: table4}]", "table=-0." + sixteen,
			"a*1 format=table4 k=32 m=1 n=8 table=[" + sixteen + "]"},
		{"defaults: {m: 1, n: 8, k: 32, format: nf4}\nshapes: [{name: a}, {name: b, kernel: mlp}, {name: c, kernel: starter/kernel.yaml}]", "pass=backward_input",
			"a*1 format=nf4 k=32 m=1 n=8; b*1 k=32 m=1 n=8 pass=backward_input; c*1 n=8"},
		{"shapes: [{name: a, m: 1, n: 8, k: 32}]", "kernel=mlp", "a*1 k=32 m=1 n=8 pass=forward"},
	} {
		file, err := load(t, c.text, strings.Fields(c.sets)...)
		wantJobs(t, file, err, c.want)
	}
}

func TestSetRestrictsParameters(t *testing.T) {
	file, err := Load("mixtral8x7b-moe", []string{"m=1", "variant=MMA", "tile_m = 8, 128", "tile_n=100:200"})
	check(t, err)
	got := fmt.Sprint(file.Jobs[0].Only, file.Jobs[3].Only)
	if want := "map[tile_m:[8 128] tile_n:[128 160 192] variant:[mma]] map[tile_m:[8 128] tile_n:[128 160 192] variant:[mma]]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for set, want := range map[string]string{
		"m": "--set m: expected NAME=VALUE", "m=": "expected NAME=VALUE", "m=,": "m has no value",
		"m=0":    "--set m=0: m must be positive",
		"tile=8": `unknown key "tile"; did you mean "tile_m"?`, "m=1,n=2": "give each key its own --set",
		"stages=2,99": "stages of gemm cannot be 99; the choices are 2", "group=128": "group is 32, 64 or 128",
	} {
		_, err := load(t, edited("nf4", "q4_0"), set)
		wantMistake(t, err, want)
	}
}

func TestKernelInPlaceOfShapes(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.CopyFS(".", os.DirFS(kernelsPath)))
	file, err := Load("starter/kernel.yaml", nil)
	wantJobs(t, file, err, "saxpy*1 n=16777216")
	file, err = Load("starter", []string{"n=5"})
	wantJobs(t, file, err, "saxpy*1 n=5")
	_, err = Load("gemm", []string{"m=1"})
	wantMistake(t, err, "the dimension n is missing")

	_, err = load(t, "defaults: {m: 1, n: 1, k: 32}\nshapes: [{kernel: gemm}, {kernel: ./gemm}]")
	wantMistake(t, err, "are both named gemm")
}
