package replay

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
)

const cache = `{"device_name": "Card", "kernel_name": "conv", "problem_size": [64, 32],
"tune_params_keys": ["y", "x"], "tune_params": {"y": ["a", "b"], "x": [16, 2, 4]},
"cache": {
"a,16": {"y": "a", "x": 16, "time": 0.5, "times": [9, 9], "GFLOP/s": NaN},
"a,2": {"y": "a", "x": 2.0, "time": "CompilationFailedConfig"},
"b,2": {"y": "b", "x": 2, "__error__": "InvalidConfig"},
"b,4": {"time": 0.25},
"b,16": {"y": "b", "x": 16, "time": 1e20}}
}`

// sortedCache has its fields in the order of their names, so its results come before their parameters' names.
var sortedCache = func() string {
	header, results, _ := strings.Cut(strings.Trim(cache, "{}"), ",\n\"cache\"")
	return `{"cache"` + results + "," + header + "}"
}()

var cacheRows = []string{"x=2 y=a: compile", "x=2 y=b: constraints", "x=4 y=b: [250]", "x=16 y=a: [500]", "x=16 y=b: runtime"}

func write(t testing.TB, folder, name, text string) string {
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func load(t testing.TB, path string) []*Recording {
	t.Helper()
	recordings, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return recordings
}

// play tries every config of a recording's space.
func play(t *testing.T, r *Recording) (rows []string) {
	t.Helper()
	task := r.Task()
	card := Cards([]*Recording{r})[0]
	space, _ := task.Space()
	for point := range space.All() {
		config := rules.Values(space.Config(point))
		readings, err := card.Try(t.Context(), task, []rules.Values{config}, 0)
		if err != nil {
			t.Fatal(err)
		}
		outcome := string(readings[0].Failure)
		if outcome == "" {
			outcome = fmt.Sprint(readings[0].Samples)
		}
		rows = append(rows, fmt.Sprintf("%v: %s", config, outcome))
	}
	return rows
}

func TestLoad_Cache(t *testing.T) {
	for name, text := range map[string]string{
		"sorted keys":      sortedCache,
		"NULs":             cache + "\x00\x00",
		"plain":            cache,
		"gzip":             gzipped(cache),
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(cache, "\n", "\r\n"),
		"killed":           strings.TrimSuffix(cache, "}\n}") + ",",
		"gzip with no end": gzipped(cache)[:len(gzipped(cache))-6],
	} {
		r := load(t, write(t, t.TempDir(), "c.json", text))[0]
		if diff := cmp.Diff(cacheRows, play(t, r)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		got := fmt.Sprint(r.GPU.Name, " ", r.Kernel, " ", r.Problem)
		if got != "Card conv size_x=64 size_y=32" || r.CutShort != (name == "killed") {
			t.Errorf("%s: %s, cut short: %v", name, got, r.CutShort)
		}
	}
}

func TestLoad_CutAnywhere(t *testing.T) {
	folder := t.TempDir()
	text := cache
	for cut := range len(text) {
		whole := strings.Count(text[:cut], "},\n\"") + strings.Count(text[:cut], "20}") - 1 // less tune_params
		recordings, err := Load(write(t, folder, "c.json", text[:cut]))
		if err != nil {
			if whole > 0 || !input.IsMistake(err) {
				t.Fatalf("cut at %d: %v", cut, err)
			}
			continue
		}
		rows := play(t, recordings[0])
		if len(rows) < whole || slices.ContainsFunc(rows, func(row string) bool { return !slices.Contains(cacheRows, row) }) {
			t.Fatalf("cut at %d: %q", cut, rows)
		}
	}
}

func TestLoad_T4(t *testing.T) {
	r := load(t, write(t, t.TempDir(), "mine.T4.json", `{"metadata": {"timeunit": "miliseconds"}, "results": [
{"configuration": {"x": 1}, "invalidity": "correct",
 "measurements": [{"name": "GB/s", "value": 7}, {"name": "time", "value": 2, "unit": ""}]},
{"configuration": {"x": 2}, "invalidity": "correct", "measurements": [{"name": "time", "value": 3, "unit": "us"}]},
{"configuration": {"x": 3}, "invalidity": "correct", "times": {"runtimes": [1, 2]}},
{"configuration": {"x": 4}, "invalidity": "correctness", "correctness": 1, "measurements": [{"name": "time", "value": 0.1}]},
{"configuration": {"x": 5}, "invalidity": "correct", "measurements": [{"name": "time", "value": "ErrorConfig"}]}]}`))[0]
	want := []string{"x=1: [2000]", "x=2: [3]", "x=3: [1500]", "x=4: correctness", "x=5: runtime"}
	if diff := cmp.Diff(want, play(t, r)); diff != "" {
		t.Error(diff)
	}
	if r.GPU.Name != "unknown" || r.Kernel != "mine" {
		t.Errorf("the GPU is %q and the kernel %q", r.GPU.Name, r.Kernel)
	}
}

// Stores hold the hash, and their trials would go stale if it changed.
func TestTask_HashIsStable(t *testing.T) {
	if got := load(t, write(t, t.TempDir(), "c.json", cache))[0].Task().About.Build.Source; got != "a3da91e3bf2f9db0" {
		t.Errorf("the hash is %s", got)
	}
}

func TestTask_BuiltinKernel(t *testing.T) {
	gemm, err := kernels.Load("gemm")
	if err != nil {
		t.Fatal(err)
	}
	h100, _ := gpus.Find("h100")
	config, _ := gemm.Rules.Complete(rules.Values{"m": int64(16), "n": int64(8192), "k": int64(8192)}, h100, nil)
	text, _ := json.Marshal(config)
	task := load(t, write(t, t.TempDir(), "r.json", fmt.Sprintf(`{
"metadata": {"gpu": "Unlisted", "sms": 132, "arch": 90, "kernel": "gemm", "problem": {"m": 16, "n": 8192, "k": 8192}},
"results": [{"configuration": %s, "times": {"runtimes": [1]}}]}`, text)))[0].Task()
	if !task.Legal(task.Default) || task.About.Values["format"] != "fp4" || task.About.Flops != 2*16*8192*8192 {
		t.Errorf("got %+v", task)
	}
}

func TestLoad_Errors(t *testing.T) {
	for text, want := range map[string]string{
		"":                "is empty",
		"{\n\"cache\": ]": "line 2 is not JSON",
		`{"cache": {}}`:   "no tune_params_keys",
		gzipped(cache)[:len(gzipped(cache))-8] + "12345678": "invalid checksum",
		`{"version": 1}`: "not a recording",
		`{"results": [` + strings.Repeat(oneResult+",\n", 9000) + "x\n\n]}": "line 9001 is not JSON",

		`{"results": []}`:  "holds no results",
		`{"results": [7]}`: "result 1: configuration: there must be 1 to 64 parameters",
		`{"schema_version": "2.0.0", "results": []}`:                                    "reads version 1",
		`{"results": [{"configuration": {"x": 1}}, {"configuration": {"y": 1}}]}`:       `result 2: it has a parameter "y"`,
		`{"results": [{"configuration": {"x": 1}, "invalidity": "odd"}]}`:               `"odd" is not an invalidity`,
		`{"metadata": {"timeunit": "days"}, "results": [` + oneResult + `]}`:            `"days" is not a unit`,
		`{"tune_params_keys": ["x", "y"], "cache": {"1": {"x": 1, "time": 1}}}`:         "no value for y",
		`{"tune_params_keys": ["x"], "objective": "GFLOP/s", "cache": {"1": {"x": 1}}}`: "has no time",
		strings.Repeat("[", 1<<20): "exceeded max depth",
	} {
		_, err := Load(write(t, t.TempDir(), "bad.json", text))
		if !input.IsMistake(err) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "bad.json") {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
}

func TestLoad_Folder(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "README.md", "words")
	write(t, folder, "problem.t1.json", `{"ConfigurationSpace": {}}`)
	if _, err := Load(folder); err == nil || !strings.Contains(err.Error(), "holds no recording") {
		t.Errorf("got %v", err)
	}
	write(t, folder, "a.json", cache)
	write(t, folder, "b.json.gz", gzipped(cache))
	if got := load(t, folder); len(got) != 2 || got[0].key() == got[1].key() {
		t.Errorf("two files of one problem gave %+v", got)
	}
}

func TestSet(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "a.json", cache)
	write(t, folder, "b.json", strings.Replace(cache, "[64,", "[128,", 1))
	all := load(t, folder)
	kept, err := Set(all, "size_x=128,256")
	if err == nil {
		kept, err = Set(kept, "y=A")
	}
	if err != nil || len(kept) != 1 || kept[0].Name != "b" || !cmp.Equal(play(t, kept[0]), []string{cacheRows[0], cacheRows[3]}) {
		t.Errorf("got %+v, %v", kept, err)
	}
	kept, err = Set(all, "x=3:20")
	if err != nil || len(kept) != 2 || !cmp.Equal(play(t, kept[0]), cacheRows[2:]) {
		t.Errorf("a range gave %+v, %v", kept, err)
	}
	for set, want := range map[string]string{
		"sizex=64": `did you mean "size_x"`,
		"x=999":    "16, 2, 4",
		"x":        "expected NAME=VALUE",
	} {
		if _, err := Set(all, set); !input.IsMistake(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", set, err, want)
		}
	}
}
