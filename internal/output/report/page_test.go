package report

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

const names = "#problems td.name"

func inFormat(format string, p paramstore.Problem) paramstore.Problem {
	p.Values["format"] = format
	p.Key.Problem = p.Values.String()
	return p
}

func TestPage_TotalsAreWeightedAndNeverLackALayer(t *testing.T) {
	often, unfinished := made("b_", 1, 4, 4), made("b_", 64, 0, 0)
	often.Uses[0].Count = 3
	unfinished.Winner = nil
	page := browse(t, source(trials(40, "tile"),
		made("a", 1, 2, 16), often, made("a", 16, 2, 3), made("b_", 16, 4, 6), made("a", 64, 2, 3), unfinished,
		inFormat("nf4", made("a", 1, 2, 0))))
	page.want("#totals td",
		"toy2 layers, over cuBLAS", "2.00×14.0 µs", "1.50×6.0 µs", "1 of 2 tuned",
		"nf41 of 2 layers, over the default config", "1.50×2.0 µs", "", "")

	page.click("#totals circle")
	page.want(names, "a", "b_")
	page.want("#shown", "2 of 7 problems · 80 trials")
}

func TestPage_TheShippedMapNamesItsModels(t *testing.T) {
	shipped := shippedMap(t)
	problems := shipped.Problems
	page := browse(t, shipped)
	page.wantNoJunk()
	page.want("#failures", "No trials are stored.")
	page.filter("h200 fp4")
	const card = " on NVIDIA H200, 132 SMs"
	page.want("#totals h3", "llama-70b"+card, "dense-stand-in-for-mixtral-8x7b"+card, "mistral-7b"+card)
	page.filter("h100 model=mixtral-8x7b-moe m=256")
	page.wantText("#totals td.name", "mxfp4 act_quant=fp82 of 4 layers")
	page.filter("h100 act=bf16")
	const h100 = " on NVIDIA H100 80GB HBM3, 132 SMs"
	page.want("#totals h3", "qwen3-30b-a3b"+h100, "llama-70b"+h100, "llama-8b"+h100, "Single layers"+h100)
	page.filter("h100 model=llama-70b n=8192, k=28672 fp4 m = 64")
	page.want("#shown", fmt.Sprintf("1 of %d,%03d problems · 0 trials", len(problems)/1000, len(problems)%1000))
}

func TestPage_AShareIsOfTheWholeModelWithAnyFilter(t *testing.T) {
	small, large, partial := made("a", 1, 2, 8), made("b_", 1, 18, 72), inFormat("nf4", made("a", 1, 50, 0))
	atTheRoof := inFormat("fp8", made("a", 1, 1, 8))
	whole := source(nil, small, large, partial, atTheRoof)
	const shares = "#room tr td:last-child"
	page := browse(t, whole)
	page.want(shares, "85.0%", "5.0%") // the model that is only partly stored is not ranked among them
	page.filter("name=a")
	page.want(shares, "5.0%")
	page.filter("nf4")
	page.wantText("#room", "1 of the 2 layers of toy")

	whole.Problems = whole.Problems[:1] // as --set chooses
	browse(t, whole).want(shares, "5.0%")
}

func TestPage_SaysWhatAFilterOrARestrictionLeftOut(t *testing.T) {
	other, restricted := made("b_", 16, 4, 8), made("a", 1, 1, 8)
	other.Winner.Config = rules.Values{"tile": int64(9)}
	restricted.Ended, restricted.Restriction = paramstore.Exhausted, "tile=0,9"
	page := browse(t, source(nil, restricted, made("b_", 1, 2, 8), made("a", 16, 10, 8), other))
	page.wantText("#searches", "0 of 4 problems known to be finished", "restricted to tile=0,9")
	if got := evaluate[float64](page, "median([9, 1, 4, 2])"); got != 3 {
		t.Errorf("the median is %g", got)
	}
	page.filter("tile=0")
	page.wantText("#totals", "1 of 2 match")
}

func TestPage_Filters(t *testing.T) {
	qkv, out := inFormat("fp4", made("qkv", 1, 2, 8)), inFormat("fp4", made("mlp_out", 16, 2, 8))
	other := inFormat("mxfp4", made("mlp_in", 160, 2, 8))
	other.Winner.Busy = true
	qkv.Ended = paramstore.Converged
	page := browse(t, source(trials(40, "tile"), qkv, out, other))
	for filter, want := range map[string][]string{
		"fp4":                    {"qkv", "mlp_out"},
		"M = 16":                 {"mlp_out"},
		"m=1,16":                 {"qkv", "mlp_out"},
		"m=1, 16":                {"qkv", "mlp_out"},
		"m=16,n=7":               {"mlp_out"},
		"m=１６":                   {"mlp_out"},
		"qkv, fp4":               {"qkv"},
		"mlp fp4":                {"mlp_out"},
		"mlp_o":                  {"mlp_out"},
		"busy":                   {"mlp_inbusy card"},
		`model="toy"`:            {"qkv", "mlp_out", "mlp_inbusy card"},
		"tile=0 #1 #2":           {"qkv", "mlp_out"},
		"fp4 m=":                 {"qkv", "mlp_out"},
		"m=1:16":                 {"qkv", "mlp_out"},
		"m = 2 : 200":            {"mlp_out", "mlp_inbusy card"},
		"m=16:":                  {"mlp_out", "mlp_inbusy card"},
		"m=16, fp4":              {"mlp_out"},
		"m=1, m=16":              {"qkv", "mlp_out"},
		"qkv, mlp_out":           {"qkv", "mlp_out"},
		"name=qkv, mlp_out":      {"qkv", "mlp_out"},
		"Stopped improving":      {"qkv"},
		"stopped improving m=16": nil,
		"gpu=other":              nil,
		"m=2":                    nil,
		`( [ " =`:                nil,
	} {
		page.filter(filter)
		page.want(names, want...)
	}
	page.filter("m=2")
	page.want("#nothing", "No problem matches the filter.")
}

func TestPage_BackRestoresTheFilter(t *testing.T) {
	page := browse(t, source(nil, made("a", 1, 2, 8), made("b_", 16, 2, 8)))
	page.do(chromedp.SendKeys(`//input`, "m = 16"))
	page.do(chromedp.Navigate("about:blank"))
	evaluate[bool](page, "setTimeout(() => history.back()) > 0")
	page.do(chromedp.WaitVisible(`//td[text()="b_"]`))
	page.want(names, "b_")
	if got := page.filterText(); got != "m = 16" {
		t.Errorf("the box reads %q", got)
	}
}

func TestPage_SortsAndFitsTheWindow(t *testing.T) {
	page := browse(t, source(trials(40, "tile"), made("a", 1, 1100, 2200), made("b", 2, 9, 0), made("c", 16, 80, 240)))
	for _, step := range []struct {
		heading string
		want    []string
	}{
		{heading: "µs", want: []string{"b", "c", "a"}},
		{heading: "µs", want: []string{"a", "c", "b"}},
		{heading: "problem", want: []string{"a", "b", "c"}},
		{heading: "over cuBLAS", want: []string{"a", "c", "b"}}, // b's is unknown
		{heading: "over cuBLAS", want: []string{"c", "a", "b"}},
	} {
		page.do(chromedp.Click(`//th/button[text()="` + step.heading + `"]`))
		page.want(names, step.want...)
	}
	if top := evaluate[int](page, `scrollY > 0 ? document.querySelector("header").getBoundingClientRect().top : -1`); top != 0 {
		t.Errorf("the header is at %d when the table is in view", top)
	}
	for _, width := range []int64{1280, 400} {
		page.do(chromedp.EmulateViewport(width, 900))
		if got := evaluate[int64](page, "document.documentElement.scrollWidth"); got > width {
			t.Errorf("the page is %d wide in a window of %d", got, width)
		}
	}
}

func TestPage_ASearchThatWasCutDoesNotReadAsFinished(t *testing.T) {
	cut, ended := made("a", 1, 2, 8), made("b_", 1, 2, 8)
	cut.Ended, ended.Ended = paramstore.OutOfTrials, paramstore.Converged
	page := browse(t, source(trials(12, "tile"), ended, cut))
	page.wantText("#searches h3", "1 of 2 problems known to be finished")
	page.want("#searches li", "#1 a m=1 n=1: out of trials after 12 trials", "#2 b_ m=1 n=2: stopped improving after 12 trials")
	page.want("#searches td.name", "tile", "idle")
	page.click("#searches .link")
	page.want(names, "a")
	page.wantText("#searches h3", "0 of 1 problem known")
}

func TestPage_QuotesTheErrorThatStoppedASearch(t *testing.T) {
	stopped, waiting := made("a", 1, 0, 0), made("b_", 1, 0, 0)
	stopped.Winner, waiting.Winner = nil, nil
	stopped.Error = "its output is <b>random</b>"
	page := browse(t, source(nil, stopped, waiting))
	page.want("#searches td", "stopped by an error", "1", "a: its output is <b>random</b>", "not begun", "1", "Run the tune again.")
	page.filter("stopped by an error")
	page.want(names, "ano winner")
}

func TestPage_FailuresFollowTheFilter(t *testing.T) {
	failing, sound := made("a", 1, 0, 0), made("b_", 1, 2, 8)
	failing.Winner, failing.Failed = nil, 3
	s := source(nil, failing, sound)
	s.Trials = func(key parammap.Key) ([]paramstore.Trial, error) {
		if key == sound.Key {
			return trials(1, "tile"), nil
		}
		return []paramstore.Trial{
			{Failure: plan.FailCompile, Detail: "uses 300 registers\nlog"},
			{Failure: plan.FailTimeout},
			{Failure: plan.FailCompile, Detail: "uses 280 registers"},
		}, nil
	}
	page := browse(t, s)
	page.want("#failures h3", "3 of 4 trials failed")
	page.want("#failures td:not(:last-child), summary", "did not compile", "2", "1", "uses 300 registers", "timed out", "1", "1", "no message")
	page.wantText("#searches", "every config failed")
	page.wantNoJunk()
	page.filter("b_")
	page.want("#failures", "No trial failed, of 1.")
}

func TestPage_ALargeStoreSaysWhatItLeavesOut(t *testing.T) {
	page := browse(t, large(5000, 20))
	page.wantText("main", "8 of 5,000 problems are drawn", "385 of 5,000 winners are drawn", "other messages", "The first 200. Show all 5,000")
	if count := evaluate[int](page, `document.querySelectorAll("*").length`); count > 8000 {
		t.Errorf("the page has %d elements", count)
	}
}

func TestPage_NamesStayText(t *testing.T) {
	hostile := []string{`<u>x</u>`, `=1+1`, `a"*/b`, `</script><u>`, `<!--<script>`, `</title></pre>&amp;`, `層 $x$ {{.}}`}
	var problems []paramstore.Problem
	var each []paramstore.Trial
	for _, name := range hostile {
		p := made(name, 1, 2, 8)
		p.Key.GPU = name
		p.Key.Kernel = name
		p.Uses[0].Model.Name = name
		p.Values[name] = name
		p.Winner.Config = rules.Values{name: name}
		problems = append(problems, p)
		each = append(each, paramstore.Trial{Failure: plan.FailCompile, Detail: name, Config: p.Winner.Config})
	}
	s := source(slices.Concat(each, trials(40, hostile[0])), problems...)
	s.Name, s.Filter = hostile[5], hostile[0]
	page := browse(t, s)

	for _, selector := range []string{names, "#totals h3", "li", "summary"} {
		page.wantText(selector, hostile...)
	}
	page.want("u")
	if got := evaluate[string](page, "document.title"); got != "tuna report: "+s.Name {
		t.Errorf("the title is %q", got)
	}
	for i := range hostile {
		page.filter("")
		evaluate[bool](page, `document.querySelectorAll("#totals .link")[`+strconv.Itoa(i)+`].dispatchEvent(new MouseEvent("click"))`)
		page.wantText("#shown", "1 of 7 problems")
	}
}
