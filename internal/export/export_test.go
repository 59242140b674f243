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

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/replay"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

var (
	hopper  = gpus.Spec{Name: "Test Hopper", Arch: 90, SMs: 132, MaxShared: 232448}
	hostile = []string{`<b>x</b>`, `=1+1`, `a"*/b`, "two\nlines\\", "??/", "模型, é7", "%s"}
)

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

func fixture() *parammap.Map { return ok(parammap.Read("../../paramstore/testdata/v1.json")) }

// won returns a problem with a random legal config as its winner.
func won(k *kernels.Kernel, gpu gpus.Spec, text string, rng *rand.Rand) paramstore.Update {
	problem, build := ok(k.Rules.Problem(values(text))), paramstore.Build{Source: k.Hash, NVRTC: "12.9"}
	space := ok(ok(k.Bind(problem, gpu)).LegalSpace(nil))
	return paramstore.Update{
		Problem: paramstore.Problem{Key: parammap.NewKey(gpu, k.Name, problem, false), GPU: gpu, Values: problem, Origin: k.Origin, Rules: k.Rules, Build: build},
		Winner:  &paramstore.Winner{Config: space.Config(space.Sample(rng)), Build: build, TimeUS: 1},
	}
}

func storeOf(t *testing.T, updates ...paramstore.Update) *paramstore.Store {
	s := ok(paramstore.Open(filepath.Join(t.TempDir(), "tuna.db"), paramstore.Options{}))
	t.Cleanup(func() { must(t, s.Close()) })
	must(t, s.Commit(updates...))
	return s
}

// exported passes updates through a store and the text of a map.
func exported(t *testing.T, updates []paramstore.Update) *parammap.Map {
	var text bytes.Buffer
	must(t, paramstore.NewMap(Refresh(ok(storeOf(t, updates...).Problems()))).Write(&text))
	return ok(parammap.Parse(text.Bytes()))
}

func TestEveryKernelAndFormatIsFoundExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var updates []paramstore.Update
	var typed []string
	for _, name := range kernels.Builtins() {
		k := ok(kernels.Load(name))
		sizes := map[string]string{"moe": "experts=8 top_k=2 "}[name] + "m=16 n=4096 k=4096 "
		var variants []string
		for _, v := range k.Rules.Attributes[0].Values {
			variants = append(variants, k.Rules.Attributes[0].Name+"="+rules.Spell(v))
		}
		if i := slices.Index(variants, "format=table4"); i >= 0 {
			variants[i] += " table=[-1,-0.75,-0.5,-0.3,-0.2,-0.1,-1e-7,0,0.05,0.1,0.2,0.3,0.4,0.5,0.75,1.0]"
			variants = append(variants, "format=INT4 group=128 zeros=true act_order=true", "act=bf16", "format=q4_0 group=32 act=q8_1")
		}
		for _, variant := range variants {
			updates, typed = append(updates, won(k, hopper, sizes+variant, rng)), append(typed, sizes+variant)
		}
	}
	m := exported(t, updates)
	for i, u := range updates {
		r, err := m.Find(ok(m.GPU("hopper")), u.Problem.Key.Kernel, values(typed[i]))
		if err != nil || r.Match != parammap.Exact || r.Stale || r.Config.String() != u.Winner.Config.String() {
			t.Errorf("%s: got %+v, %v; want %s", u.Problem.Key, r, err, u.Winner.Config)
		}
	}
}

func TestEditedSourceMakesWinnersStale(t *testing.T) {
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("../../kernels")))
	manifest, source := filepath.Join(folder, "starter/kernel.yaml"), filepath.Join(folder, "starter/saxpy.cu")
	problems := ok(storeOf(t, won(ok(kernels.Load(manifest)), hopper, "n=1024", rand.New(rand.NewPCG(1, 2)))).Problems())
	if Refresh(problems)[0].Stale() || len(ok(BundleItems(problems))) != 1 {
		t.Fatal("it is stale before the edit")
	}
	must(t, os.WriteFile(source, append(ok(os.ReadFile(source)), "__global__ void added() {}\n"...), 0o666))
	if _, err := BundleItems(problems); !Refresh(problems)[0].Stale() || err == nil || !strings.Contains(err.Error(), "stale") {
		t.Errorf("after the edit: %v", err)
	}
	must(t, os.Remove(manifest))
	if _, err := BundleItems(problems); Refresh(problems)[0].Stale() || err == nil || !strings.Contains(err.Error(), "needs the source") {
		t.Errorf("with the manifest gone: %v", err)
	}
}

func TestCSVKeepsNamesAsText(t *testing.T) {
	for _, name := range hostile {
		m := fixture()
		m.Entries[0].Name, m.Entries[0].Config = name, rules.Values{"name": name}
		var text bytes.Buffer
		must(t, CSV(&text, m))
		rows, want := ok(csv.NewReader(&text).ReadAll()), strings.Replace(name, "=", "'=", 1)
		if len(rows) != 6 || rows[1][2] != want || rows[1][slices.Index(rows[0], "config.name")] != want {
			t.Errorf("%q became %q", name, rows[:2])
		}
	}
}

func TestT4IsReadBackByReplay(t *testing.T) {
	u := won(ok(kernels.Load("gemm")), hopper, "m=16 n=4096 k=4096 format=int4 group=128", rand.New(rand.NewPCG(1, 2)))
	u.Problem.Name, u.Problem.Count = hostile[2], 80
	u.Trials = []paramstore.Trial{{Config: values("tile=8 mode=a"), TimeUS: 12.5}, {Config: values("tile=16 mode=b"), Failure: "timeout"}}
	s, folder := storeOf(t, u), filepath.Join(t.TempDir(), "new/t4")
	must(t, T4Folder(folder, s, ok(s.Problems())))
	got := ok(replay.Load(folder))[0].Task().About
	if got.Key.Replayed = false; got.Key != u.Problem.Key || got.GPU.Arch != 90 || got.Name != hostile[2] || got.Count != 80 {
		t.Errorf("got %+v", got)
	}
	if files := ok(os.ReadDir(folder)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestToFileReplacesOnlyOnSuccess(t *testing.T) {
	folder := t.TempDir()
	path, link := filepath.Join(folder, "map"), filepath.Join(folder, "link")
	must(t, errors.Join(os.WriteFile(path, []byte("old"), 0o640), os.Symlink(path, link)))
	for _, failure := range []error{io.ErrShortWrite, nil} {
		err := ToFile(link, func(w io.Writer) error { _, _ = io.WriteString(w, "new"); return failure })
		if got := string(ok(os.ReadFile(path))); !errors.Is(err, failure) || (got == "new") != (failure == nil) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	if mode := ok(os.Stat(path)).Mode(); mode != 0o640 || len(ok(os.ReadDir(folder))) != 2 {
		t.Errorf("the mode is %v, or a draft is left", mode)
	}
}
