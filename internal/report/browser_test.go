package report

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// tab is headless Chromium, showing a report from a file.
type tab struct {
	*testing.T
	ctx context.Context
}

func browse(t *testing.T, s Source) tab {
	t.Helper()
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(render(t, s)), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	// Chromium's sandbox does not start as root, which is how containers run tests.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.NoSandbox)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	page, messages := tab{t, ctx}, chromedp.Console(ctx)
	page.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate("file://"+path))
	t.Cleanup(func() {
		page.do(chromedp.Evaluate[chromedp.Void](`console.log("end")`))
		for message, err := range messages { // a script's errors, and anything that the page tried to fetch
			if err != nil || message.Text != "end" {
				t.Errorf("on the console: %v %v", message, err)
			}
			break
		}
	})
	return page
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, steps...); err != nil {
		t.Fatal(err)
	}
}

func evaluate[T any](t tab, expression string) T {
	t.Helper()
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// texts returns the text of the visible elements that match.
func (t tab) texts(selector string) []string {
	t.Helper()
	return evaluate[[]string](t, "[...document.querySelectorAll(`"+selector+"`)].filter(e => e.checkVisibility()).map(e => e.textContent)")
}

func TestBrowser_SortsAndFilters(t *testing.T) {
	page := browse(t, source(trials(40, "tile"), problem("a", 1, 1100, 2200), problem("b", 2, 9, 0), problem("c", 16, 80, 240)))
	wantRows := func(after string, names ...string) {
		t.Helper()
		if diff := cmp.Diff(names, page.texts("td.name")); diff != "" {
			t.Errorf("after %s:\n%s", after, diff)
		}
	}
	sortBy := func(heading string) {
		page.do(chromedp.Click(`//th/button[text()="` + heading + `"]`))
	}
	sortBy("µs")
	wantRows("sorting by time", "b", "c", "a")
	sortBy("µs")
	wantRows("sorting back", "a", "c", "b")
	sortBy("problem")
	wantRows("sorting m=1, m=2 and m=16", "a", "b", "c")
	sortBy("over cuBLAS")
	wantRows("sorting with a figure unknown", "a", "c", "b")
	sortBy("over cuBLAS")
	wantRows("sorting that back", "c", "a", "b")
	page.do(chromedp.SendKeys(`//input`, "M=1"))
	wantRows("filtering", "a")

	for _, width := range []int64{1280, 400} {
		page.do(chromedp.EmulateViewport(width, 900))
		if got := evaluate[int](page, `[...document.querySelectorAll("svg")].filter(e => e.clientHeight > 150).length`); got != 4 {
			t.Errorf("%d charts are drawn at width %d", got, width)
		}
		if got := evaluate[int64](page, "document.documentElement.scrollWidth"); got > width {
			t.Errorf("the page is %d wide in a window of %d", got, width)
		}
	}
}

func TestBrowser_NamesStayText(t *testing.T) {
	names := []string{`<b>x</b>`, `=1+1`, `a"*/b`, `</text></svg><b>`, `</title></pre>&amp;`, `層 $x$ {{.}}`}
	var problems []paramstore.Problem
	var each []paramstore.Trial
	for i, name := range names {
		p := problem(name, 1, 2, 8)
		p.Key.GPU, p.Key.Kernel, p.Values[name], p.Winner.Config = name, name, name, rules.Values{name: name}
		problems, each = append(problems, p), append(each, paramstore.Trial{Failure: plan.FailCompile, Detail: name, Config: p.Winner.Config})
		for j, trial := range trials(40, name) {
			if i == 0 {
				each = slices.Insert(each, j, trial)
			}
			each[j].Config[name] = trial.Config[name]
		}
	}
	s := source(each, problems...)
	s.Name = names[4]
	page := browse(t, s)

	for _, selector := range []string{"td.name", "#winners td:first-child", "li", "svg text", "summary"} {
		found := page.texts(selector)
		for _, name := range names {
			if !slices.Contains(found, name) {
				t.Errorf("no %s reads %s", selector, name)
			}
		}
	}
	if got := evaluate[int](page, `document.querySelectorAll("b").length`); got != 0 {
		t.Errorf("%d names became markup", got)
	}
	if got := evaluate[string](page, "document.title"); got != "tuna report: "+s.Name {
		t.Errorf("the title is %q", got)
	}
}
