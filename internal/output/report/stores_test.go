package report

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sourceOf(t *testing.T, path string) Source {
	t.Helper()
	store, err := paramstore.Open(path, paramstore.Options{ReadOnly: true})
	must(t, err)
	problems, err := store.Problems()
	must(t, err)
	s := source(nil, problems...)
	s.Trials = func(key parammap.Key) ([]paramstore.Trial, error) {
		return store.Trials(key, problems[slices.IndexFunc(problems, func(p paramstore.Problem) bool { return p.Key == key })].Build)
	}
	return s
}

func shippedMap(t *testing.T) Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tuna.db")
	must(t, paramstore.Merge(path, "../../../param_map.json"))
	return sourceOf(t, path)
}

func TestPage_FiltersAsPeopleTypeThem(t *testing.T) {
	page := browse(t, shippedMap(t))
	for typed, same := range map[string]string{
		"llama70b":       "model=llama-70b",
		"model=Llama70B": "model=llama-70b",
		"gpu=h100":       "h100",
		"gpu=h100,h200":  "",
		"h100, h200":     "",
		"m=1:16 nf4":     "m=1,16 nf4",
	} {
		page.filter(same)
		count, _, _ := strings.Cut(page.texts("#shown")[0], " ")
		page.filter(typed)
		if shown := page.texts("#shown")[0]; count == "0" || !strings.HasPrefix(shown, count+" of ") {
			t.Errorf("%q shows %s, and %q %s", typed, shown, same, count)
		}
	}
}

func TestPage_OpensOnItsFullestTable(t *testing.T) {
	page := browse(t, shippedMap(t))
	if first := page.texts("#totals .card:first-of-type tbody tr:nth-child(-n+3) td"); len(first) == 0 || slices.Contains(first, "") {
		t.Errorf("the first rows are %q", first)
	}
}

func TestPage_AModelIsWholeWhateverItsLayersAreNamed(t *testing.T) {
	shipped := shippedMap(t)
	const totals, filter = "#totals td", "h100 model=llama-70b fp4 m=16"
	page := browse(t, shipped)
	page.filter(filter)
	named := page.texts(totals)

	for i := range shipped.All {
		shipped.All[i].Name, shipped.All[i].Count = "of another model", 1
	}
	shipped.Problems = shipped.All
	page = browse(t, shipped)
	page.filter(filter)
	page.wantText(totals, "4 layers, over cuBLAS")
	page.want(totals, named...)
}

func TestPage_AConfigIsWholeAndCanBeCopied(t *testing.T) {
	page := browse(t, shippedMap(t))
	page.do(chromedp.EmulateViewport(1920, 1080))
	if hidden := evaluate[int](page, `(box => box.scrollWidth - box.clientWidth)(document.querySelector("#problems .scroll"))`); hidden > 0 {
		t.Errorf("%d pixels of the table are cut off", hidden)
	}
	page.filter("h100 llama70b qkv m=1 nf4")
	page.want("#problems td.model", "llama-70b")
	config := page.texts("td.config span")[0]
	page.do(chromedp.Click(`//button[text()="copy"]`))
	page.want("td.config button", "copied")
	if copied := evaluate[string](page, "getSelection().toString()"); copied != config {
		t.Errorf("%q was copied, and not %q", copied, config)
	}
}

func TestPage_TypingKeepsTheReadersSection(t *testing.T) {
	page := browse(t, shippedMap(t))
	page.do(chromedp.Click(`//nav/button[text()="Problems"]`))
	for _, keys := range []string{"", "llama70b", " mlp_", "zz", "\b\b"} { // nothing matches the fourth
		page.do(chromedp.SendKeys(`//input`, keys))
		offset := evaluate[float64](page, `sections.at(-1).getBoundingClientRect().top - headerHeight()`)
		if keys != "zz" && (offset < -1 || offset > 1) {
			t.Errorf("after %q, the section is %g pixels from the header", keys, offset)
		}
	}
}

func TestPage_AProgramsKernelsComeByTheirShare(t *testing.T) {
	launch := func(name string, size, count int64, us float64) paramstore.Problem {
		p := made(name, size, us, 0)
		p.Key.Kernel = name + "@0123abcd"
		p.Uses = []paramstore.Use{{Model: paramstore.Model{Name: "train.py", Layers: 3}, Layer: name, Count: count}}
		return p
	}
	waiting := launch("norm", 64, 1, 0)
	waiting.Winner = nil
	page := browse(t, source(nil, launch("attend", 1, 1, 20), launch("norm", 1, 10, 2), launch("norm", 16, 10, 4), waiting))
	page.want("#totals h3", "train.py on Test Card, 10 SMs")
	page.want("#totals td",
		"norm2 of 3 problems tuned", "21", "75.0%", "", "90.0 µs", "60.0 µs", "1.50×",
		"attend", "1", "25.0%", "", "30.0 µs", "20.0 µs", "1.50×",
		"all of these3 of 4 problems tuned", "22", "100.0%", "", "120.0 µs", "80.0 µs", "1.50×")
	page.filter("attend")
	page.wantText("#totals", "25.0%")
}

func TestPage_OfATuneThatWasInterrupted(t *testing.T) {
	if _, err := cuda.FindNVRTC(0); err != nil {
		t.Skip("NVRTC is not installed")
	}
	folder := t.TempDir()
	driver, err := fakedriver.Build(t.TempDir())
	must(t, err)
	must(t, exec.Command("go", "build", "-o", folder, "../../../cmd/tuna").Run())
	tune := exec.Command("./tuna", "tune", "--shapes", driver.Manifest(), "--set", "HABIT=good,broken", "--set", "US=10,50", "--set", "n=1:400")
	tune.Dir = folder
	tune.Env = slices.Concat(os.Environ(), driver.Env(fakedriver.H100), []string{"TUNA_CACHE=" + folder})
	progress, err := tune.StderrPipe()
	must(t, err)
	must(t, tune.Start())
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.HasPrefix(lines.Text(), "[1/"); {
	}
	must(t, tune.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(progress)
	if _ = tune.Wait(); tune.ProcessState.ExitCode() != 130 {
		t.Fatalf("%v: %s", tune.ProcessState, rest)
	}

	page := browse(t, sourceOf(t, filepath.Join(folder, "tuna.db")))
	page.wantText("#searches", "restricted to HABIT=good,broken")
	page.wantText("#failures", "did not compile")
	page.wantNoJunk()
	page.filter("restricted")
	page.wantText("td.config", "HABIT=good US=10")
}
