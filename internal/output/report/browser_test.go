package report

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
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
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.NoSandbox)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	page := tab{T: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	page.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate("file://"+path))
	t.Cleanup(func() {
		page.wantNoJunk()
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
	matching := "[...document.querySelectorAll(`" + selector + "`)]"
	return evaluate[[]string](t, matching+".filter(e => e.checkVisibility()).map(e => e.textContent)")
}

func (t tab) want(selector string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, t.texts(selector), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s, with the filter %q:\n%s", selector, t.filterText(), diff)
	}
}

func (t tab) wantText(selector string, parts ...string) {
	t.Helper()
	text := strings.Join(t.texts(selector), "\n")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q in:\n%s", selector, part, text)
		}
	}
}

func (t tab) wantNoJunk() {
	t.Helper()
	// NVRTC says of the scripted kernel that "broken" is undefined.
	const junk = `document.querySelector("main").innerHTML.match(/.{0,60}(NaN|Infinity|(?<!"broken" is )undefined|null|\[object).{0,60}/)?.[0] ?? ""`
	if found := evaluate[string](t, junk); found != "" {
		t.Errorf("the page has %s", found)
	}
}

func (t tab) filterText() string { return evaluate[string](t, `filterBox.value`) }

// filter replaces the text in the box.
func (t tab) filter(text string) {
	t.Helper()
	evaluate[bool](t, `filterBox.value = `+strconv.Quote(text)+`; filterBox.dispatchEvent(new Event("input"))`)
}

func (t tab) click(selector string) {
	t.Helper()
	evaluate[bool](t, "document.querySelector(`"+selector+"`).dispatchEvent(new MouseEvent('click'))")
}
