package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

var card = gpus.Spec{Name: "Test Card", SMs: 10, PeakGBs: 1000}

// problem is made up: it reads 1 MB, so memory needs 1 µs, and does 4 FLOP a byte for each m.
func problem(name string, m int64, us, cublasUS float64) paramstore.Problem {
	values := rules.Values{"m": m, "n": int64(len(name))}
	return paramstore.Problem{
		Key: parammap.NewKey(card, "gemm", values, false), GPU: card, Values: values, Name: name, Count: 1, Flops: 4e6 * float64(m), Bytes: 1e6,
		Winner: &paramstore.Winner{Config: rules.Values{"tile": int64(0)}, TimeUS: us, CublasUS: cublasUS, DefaultUS: 1.5 * us},
	}
}

// trials get faster as they go. Only `decisive` affects their times.
func trials(n int, decisive string) (made []paramstore.Trial) {
	for i := range n {
		tile := int64(4 - 4*i/n)
		made = append(made, paramstore.Trial{Config: rules.Values{decisive: tile, "idle": int64(i % 5), "fixed": true}, TimeUS: float64(tile)})
	}
	return made
}

func source(each []paramstore.Trial, problems ...paramstore.Problem) Source {
	return Source{"test.db", problems, func(parammap.Key) ([]paramstore.Trial, error) { return each, nil }}
}

func render(t testing.TB, s Source) string {
	t.Helper()
	var page strings.Builder
	if err := Write(t.Context(), &page, s); err != nil {
		t.Fatal(err)
	}
	for _, junk := range []string{"NaN", "Inf", "ZgotmplZ", "%!"} {
		if strings.Contains(page.String(), junk) {
			t.Errorf("the page has %s in it", junk)
		}
	}
	return page.String()
}

func TestWrite(t *testing.T) {
	often := problem("b_", 1, 4, 4)
	often.Count = 3
	changed := func(change func(*paramstore.Problem)) paramstore.Problem {
		p := problem("a", 1, 2, 8)
		change(&p)
		return p
	}
	failures := []paramstore.Trial{
		{Failure: plan.FailCompile, Detail: "uses 300 registers\nlog"}, {Failure: plan.FailTimeout}, {Failure: plan.FailCompile, Detail: "uses 280 registers"},
	}
	some := trials(40, "tile")
	for name, c := range map[string]struct {
		source Source
		charts int
		want   []string
	}{
		"totals are weighted": {source(some, problem("a", 1, 2, 16), often, problem("a", 16, 2, 3)), 4,
			[]string{"2.00× at m = 1 and 1.50× at m = 16", "reaches 50% of the roof: the card&#39;s peak of 1 TB/s.", "by trial 31,", "No trial failed"}},
		"arithmetic bounds the roof":                  {source(some, problem("a", 1, 4, 8), problem("a", 1000, 80, 40)), 4, []string{"then 100 TFLOP/s", ">25%<", ">50%<"}},
		"the fastest need not be bound by arithmetic": {source(some, problem("a", 200, 4, 8), problem("a", 1000, 80, 40)), 4, []string{"then 200 TFLOP/s"}},
		"a slow kernel is not its own roof":           {source(some, problem("a", 1000, 100, 0)), 4, []string{"reaches 1% of the roof"}},
		"no cuBLAS":                                   {source(some, problem("a", 1, 2, 0)), 4, []string{"Speed-up over the default config", "1.50× at m = 1."}},
		"some cuBLAS":                                 {source(some, problem("a", 1, 2, 0), often), 4, []string{"Speed-up over cuBLAS", "1.00× at m = 1."}},
		"no batch":                                    {source(some, changed(func(p *paramstore.Problem) { delete(p.Values, "m") })), 3, []string{"4.00× in total"}},
		"no flops":                                    {source(some, changed(func(p *paramstore.Problem) { p.Flops = 0 })), 3, []string{"reaches 50%"}},
		"no winner":                                   {source(some, changed(func(p *paramstore.Problem) { p.Winner = nil })), 2, []string{"<mark>no winner", "0 of 1 problem;"}},
		"no trials":                                   {source(nil, often), 2, []string{"No trial with a time"}},
		"one trial":                                   {source(some[:1], often), 3, []string{"by trial 1."}},
		"stale":                                       {source(some, changed(func(p *paramstore.Problem) { p.Build.NVRTC, p.Winner.Busy = "13.0", true })), 4, []string{"<mark>stale", "1 stale winner<", "<mark>busy card"}},
		"only failures": {source(failures, problem("a", 1, 0, 0), problem("a", 2, 0, 0)), 0,
			[]string{`did not compile<td class="number">4<`, "<summary>uses 300 registers<", `timed out<td class="number">2<`, "of 6 failed"}},
		"cards and replays stay apart": {source(some, often, changed(func(p *paramstore.Problem) { p.Key.GPU = "Other" }), changed(func(p *paramstore.Problem) { p.Key.Replayed = true })), 12,
			[]string{"gemm on Other", "gemm on Test Card (replayed)", "1.00× at m = 1.", "4.00× at m = 1."}},
		"formats are series": {source(some, often, changed(func(p *paramstore.Problem) { p.Values["format"] = "nf4" })), 4, []string{"</i>format=nf4<", "Small dots"}},
	} {
		t.Run(name, func(t *testing.T) {
			page := render(t, c.source)
			if got := strings.Count(page, "<svg"); got != c.charts {
				t.Errorf("%d charts, want %d", got, c.charts)
			}
			for _, want := range c.want {
				if !strings.Contains(page, want) {
					t.Errorf("the page lacks %q", want)
				}
			}
			if render(t, c.source) != page {
				t.Error("a second page differs")
			}
		})
	}
}

func TestWrite_StopsOnError(t *testing.T) {
	s := source(nil, problem("a", 1, 2, 8))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Write(ctx, io.Discard, s); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	s.Trials = func(parammap.Key) ([]paramstore.Trial, error) { return nil, paramstore.ErrDamaged }
	if err := Write(t.Context(), io.Discard, s); !errors.Is(err, paramstore.ErrDamaged) {
		t.Errorf("damaged: %v", err)
	}
}

func TestInfluence(t *testing.T) {
	var in influence
	in.add(trials(40, "tile"))
	if len(in.sums) != 2 || math.Abs(in.sums["tile"]-1) > 1e-9 || in.sums["idle"] > 0 {
		t.Errorf("got %v, want tile to explain everything and idle nothing", in.sums)
	}
}

func TestProgress(t *testing.T) {
	got := progress([]paramstore.Trial{{Failure: plan.FailWrong, TimeUS: 1}, {TimeUS: 8}, {TimeUS: 9}, {TimeUS: 4}, {TimeUS: 4}})
	if diff := cmp.Diff([]step{{2, 50}, {4, 100}}, got, cmp.AllowUnexported(step{})); diff != "" {
		t.Error(diff)
	}
}

// large has a name and a failure message of its own for each problem.
func large(problems, each int) Source {
	s, made, asked := source(nil), trials(each, "tile"), 0
	for i := range problems {
		s.Problems = append(s.Problems, problem(fmt.Sprint("layer ", i), int64(1+i%64), float64(2+i%7), 8))
	}
	s.Trials = func(parammap.Key) ([]paramstore.Trial, error) {
		asked++
		made[0].Failure, made[0].Detail = plan.FailRuntime, strings.Repeat("x", asked%100)
		return made, nil
	}
	return s
}

func TestWrite_LargeStoreHasBoundedCharts(t *testing.T) {
	charts, table, _ := strings.Cut(render(t, large(3000, 20)), `<section id="winners">`)
	if len(charts) > 400_000 || strings.Count(table, "<tr>") != 1+3000 {
		t.Errorf("%d bytes of charts, and %d rows", len(charts), strings.Count(table, "<tr>"))
	}
	for _, want := range []string{"</i>others<", "48 of 3,000 problems are drawn", "other messages", "of 3,000 failed"} {
		if !strings.Contains(charts, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func BenchmarkWrite_MillionTrials(b *testing.B) {
	for b.Loop() {
		render(b, large(5000, 200))
	}
}
