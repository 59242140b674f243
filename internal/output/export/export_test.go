package export

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/evaluate/replay"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

var hopper = gpus.Spec{Name: "Test Hopper", Arch: 90, SMs: 132, MaxShared: 232448}

func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func values(text string) rules.Values { return ok(rules.ParseValues(text)) }

// randomWinner returns a problem with a random legal config as its winner.
func randomWinner(k *manifest.Kernel, text string) paramstore.Update {
	problem := ok(k.Rules.Problem(values(text)))
	build := paramstore.Build{Source: k.Hash, NVRTC: "12.9"}
	space := ok(ok(k.Bind(problem, hopper)).LegalSpace(nil))
	config := space.Config(space.Sample(rand.New(rand.NewPCG(1, uint64(len(text))))))
	return paramstore.Update{
		Problem: paramstore.Problem{
			Key: parammap.NewKey(hopper, k.Name, problem, false),
			GPU: hopper, Values: problem, Origin: k.Origin, Rules: k.Rules, Build: build,
		},
		Winner: &paramstore.Winner{Config: config, Build: build, TimeUS: 1, Trials: 1},
	}
}

func storeOf(t *testing.T, updates ...paramstore.Update) (path string) {
	path = filepath.Join(t.TempDir(), "tuna.db")
	s := ok(paramstore.Open(path, paramstore.Options{}))
	must(t, errors.Join(s.Commit(updates...), s.Close()))
	return path
}

// exportTo exports a whole store, and returns what went to stdout.
func exportTo(t *testing.T, storePath, format, path string) ([]byte, error) {
	var stdout bytes.Buffer
	selection := ok(stored.Select(storePath, stored.Filter{}))
	_, err := Run(t.Context(), Request{Format: ok(Find(format)), Selection: selection, Path: path, Stdout: &stdout, Note: t.Logf})
	return stdout.Bytes(), err
}

// problemsOf returns a problem for each value of a kernel's first attribute, and some with other attributes.
func problemsOf(k *manifest.Kernel) []string {
	var problems []string
	for _, v := range k.Rules.Attributes[0].Values {
		problems = append(problems, k.Rules.Attributes[0].Name+"="+rules.Spell(v))
	}
	if i := slices.Index(problems, "format=table4"); i >= 0 {
		problems[i] += " table=[-1,-0.75,-0.5,-0.3,-0.2,-0.1,-1e-7,0,0.05,0.1,0.2,0.3,0.4,0.5,0.75,1.0]"
		problems = append(problems, "format=INT4 group=128 zeros=true act_order=true", "act=bf16", "format=q4_0 group=32 act=q8_1")
	}
	for i := range problems {
		problems[i] += " m=16 n=4096 k=4096"
		if k.Name == "moe" {
			problems[i] += " experts=8 top_k=2"
		}
	}
	return problems
}

func TestEveryKernelAndFormatIsFoundExactly(t *testing.T) {
	var updates []paramstore.Update
	var typed []string
	for _, name := range []string{"gemm", "moe", "mlp"} {
		k := ok(kernels.Load(name))
		for _, problem := range problemsOf(k) {
			updates = append(updates, randomWinner(k, problem))
			typed = append(typed, problem)
		}
	}
	m := ok(parammap.Parse(ok(exportTo(t, storeOf(t, updates...), "json", Stdout))))
	for i, u := range updates {
		r, err := m.Find(ok(m.GPU("hopper")), u.Problem.Key.Kernel, values(typed[i]))
		if err != nil || r.Match != parammap.Exact || r.Stale || r.Config.String() != u.Winner.Config.String() {
			t.Errorf("%s: got %+v, %v; want %s", u.Problem.Key, r, err, u.Winner.Config)
		}
	}
}

func TestEditedSourceMakesWinnersStale(t *testing.T) {
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("../../../kernels/starter")))
	manifest := filepath.Join(folder, "kernel.yaml")
	store := storeOf(t, randomWinner(ok(kernels.Load(manifest)), "n=1024"))
	check := func(when string, wantStale bool, wantRefusal string) {
		selection := ok(stored.Select(store, stored.Filter{}))
		p := selection.Problems[0]
		_, err := bundleItem(Source{Kernels: selection.Kernels}, p)
		if p.Stale() != wantStale || (err == nil) != (wantRefusal == "") || err != nil && !strings.Contains(err.Error(), wantRefusal) {
			t.Errorf("%s: stale is %v, and a bundle says %v", when, p.Stale(), err)
		}
	}
	check("before the edit", false, "")
	source := filepath.Join(folder, "saxpy.cu")
	must(t, os.WriteFile(source, append(ok(os.ReadFile(source)), "__global__ void added() {}\n"...), 0o666))
	check("after the edit", true, "stale")
	must(t, os.Remove(manifest))
	check("with the manifest gone", false, "needs the source")
}

func TestCSVKeepsNamesAsText(t *testing.T) {
	for _, name := range []string{`<b>x</b>`, `=1+1`, `a"*/b`, "two\nlines\\", "模型, é7", "%s"} {
		m := ok(parammap.Read("../../../paramstore/testdata/v1.json"))
		m.Entries[0].Name = name
		m.Entries[0].Config = rules.Values{"name": name}
		var text bytes.Buffer
		must(t, writeCSV(t.Context(), &text, Source{Map: m}))
		rows := ok(csv.NewReader(&text).ReadAll())
		want := strings.Replace(name, "=", "'=", 1)
		if len(rows) != 6 || rows[1][2] != want || rows[1][slices.Index(rows[0], "config.name")] != want {
			t.Errorf("%q became %q", name, rows[:2])
		}
	}
}

func TestCSVMarksProvisionalWinnersAfterTheOtherColumns(t *testing.T) {
	m := ok(parammap.Read("../../../paramstore/testdata/v1.json"))
	export := func() [][]string {
		var text bytes.Buffer
		must(t, writeCSV(t.Context(), &text, Source{Map: m}))
		return ok(csv.NewReader(&text).ReadAll())
	}
	plain := export()
	m.Entries[1].Provisional = true
	marked := export()
	for i, mark := range []string{"provisional", "false", "true", "false", "false", "false"} {
		if !slices.Equal(marked[i], append(plain[i][:len(plain[i])-1], mark)) {
			t.Errorf("got %q, not %q ending in %s", marked[i], plain[i], mark)
		}
	}
}

func TestT4IsReadBackByReplay(t *testing.T) {
	u := randomWinner(ok(kernels.Load("gemm")), "m=16 n=4096 k=4096 format=int4 group=128")
	u.Problem.Name = `a"*/b`
	u.Problem.Count = 80
	u.Trials = []paramstore.Trial{
		{Config: values("tile=8 mode=a"), TimeUS: 12.5},
		{Config: values("tile=16 mode=b"), Failure: "timeout"},
	}
	folder := filepath.Join(t.TempDir(), "new/t4")
	ok(exportTo(t, storeOf(t, u), "t4", folder))
	got := ok(replay.Load(folder))[0].Task().About
	got.Key.Replayed = false
	if got.Key != u.Problem.Key || got.GPU.Arch != 90 || got.Name != u.Problem.Name || got.Count != 80 {
		t.Errorf("got %+v", got)
	}
	if files := ok(os.ReadDir(folder)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

// writing returns a function that writes text, and then fails if failure is not nil.
func writing(text string, failure error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, failure)
	}
}

func TestToFileReplacesOnlyOnSuccess(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "map")
	link := filepath.Join(folder, "link")
	must(t, errors.Join(os.WriteFile(path, []byte("old"), 0o640), os.Symlink(path, link)))
	for _, failure := range []error{io.ErrShortWrite, nil} {
		err := ToFile(link, writing("new", failure))
		if got := string(ok(os.ReadFile(path))); !errors.Is(err, failure) || (got == "new") != (failure == nil) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	if mode := ok(os.Stat(path)).Mode(); mode != 0o640 || len(ok(os.ReadDir(folder))) != 2 {
		t.Errorf("the mode is %v, or a draft is left", mode)
	}
}

func TestFolderGetsAllOfItsFilesOrNone(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "configs")
	files := []File{{Name: "inner/a", Write: writing("a", nil)}, {Name: "b", Write: writing("b", io.ErrShortWrite)}}
	if err := toFolder(t.Context(), folder, files); !errors.Is(err, io.ErrShortWrite) {
		t.Fatalf("got %v", err)
	}
	if _, err := os.Stat(folder); err == nil {
		t.Error("a failed export left its folder")
	}
	must(t, toFolder(t.Context(), folder, files[:1]))
	if got := string(ok(os.ReadFile(filepath.Join(folder, "inner/a")))); got != "a" {
		t.Errorf("got %q", got)
	}
}
