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

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

var testCard = gpus.Spec{Name: "Test Card", SMs: 10, PeakGBs: 1000}

// made is a made-up problem: it reads 1 MB, so memory needs 1 µs, and does 4 FLOP a byte for each m.
func made(name string, m int64, us, cublasUS float64) paramstore.Problem {
	values := rules.Values{"m": m, "n": int64(len(name))}
	return paramstore.Problem{
		Key:    parammap.NewKey(testCard, "gemm", values, false),
		GPU:    testCard,
		Values: values,
		Name:   name,
		Count:  1,
		Uses:   []paramstore.Use{{Model: paramstore.Model{Name: "toy", Layers: 2}, Layer: name, Count: 1}},
		Flops:  4e6 * float64(m),
		Bytes:  1e6,
		Winner: &paramstore.Winner{
			Config: rules.Values{"tile": int64(0)}, TimeUS: us, CublasUS: cublasUS, DefaultUS: 1.5 * us, Trials: 1,
		},
	}
}

// trials get faster as they go. Only `decisive` affects their times.
func trials(n int, decisive string) (all []paramstore.Trial) {
	for i := range n {
		tile := int64(4 - 4*i/n)
		config := rules.Values{decisive: tile, "idle": int64(i % 5), "fixed": true}
		all = append(all, paramstore.Trial{Config: config, TimeUS: float64(tile)})
	}
	return all
}

func source(each []paramstore.Trial, problems ...paramstore.Problem) Source {
	return Source{
		Name:     "test.db",
		Problems: problems,
		All:      problems,
		Trials:   func(parammap.Key) ([]paramstore.Trial, error) { return each, nil },
	}
}

func render(t testing.TB, s Source) string {
	t.Helper()
	var page strings.Builder
	if err := Write(t.Context(), &page, s); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestWrite_IsTheSameEachTime(t *testing.T) {
	if first, second := render(t, large(50, 20)), render(t, large(50, 20)); first != second {
		t.Error("a second page differs")
	}
}

func gathered(t *testing.T, s Source) *data {
	t.Helper()
	d, err := gather(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestRoof(t *testing.T) {
	small, vast := made("a", 1, 4, 8), made("a", 1000, 80, 40)
	moe := made("a", 1000, 400, 0)
	moe.Key.Kernel = "moe"
	rounding, engines := made("a", 1000, 20, 40), inFormat("fp8_block", made("a", 1000, 25, 0))
	rounding.Values["act_quant"] = "fp8"
	engines.Key.Kernel = "vllm-moe"
	for name, c := range map[string]struct {
		chosen, others []paramstore.Problem
		want           []float64
	}{
		"memory, then arithmetic":           {chosen: []paramstore.Problem{small, vast}, want: []float64{0.25, 0.5}},
		"a slow kernel is not its own roof": {chosen: []paramstore.Problem{made("a", 1000, 100, 0)}, want: []float64{0.01}},
		"problems that are left out count":  {chosen: []paramstore.Problem{made("a", 50, 4, 0)}, others: []paramstore.Problem{vast}, want: []float64{0.5}},
		"experts share cuBLAS's":            {chosen: []paramstore.Problem{moe}, others: []paramstore.Problem{vast}, want: []float64{0.1}},
		"8-bit rates do not raise it":       {chosen: []paramstore.Problem{vast}, others: []paramstore.Problem{rounding, engines}, want: []float64{0.5}},
		"8-bit kernels have their own":      {chosen: []paramstore.Problem{engines}, others: []paramstore.Problem{rounding, vast}, want: []float64{0.8}},
	} {
		s := source(nil, c.chosen...)
		s.All = append(s.All, c.others...)
		var got []float64
		for _, p := range gathered(t, s).Problems {
			got = append(got, rounded(p.OfRoof))
		}
		if !cmp.Equal(got, c.want) {
			t.Errorf("%s: the shares are %v", name, got)
		}
	}
}

func TestModelsOfOneNameAndUnnamedProblemsStayApart(t *testing.T) {
	onTwo, onFour, unnamed := made("a", 1, 2, 8), made("a_", 1, 2, 8), made("a__", 1, 2, 8)
	onFour.Uses[0].Model.Hash = "other"
	unnamed.Uses = nil
	var models []string
	for _, total := range gathered(t, source(nil, onTwo, onFour, unnamed)).Totals {
		models = append(models, total.Model)
	}
	if want := []string{"toy", "toy (2)", "gemm n=3"}; !cmp.Equal(models, want) {
		t.Errorf("the models are %q", models)
	}
}

func TestWrite_StopsOnError(t *testing.T) {
	s := source(nil, made("a", 1, 2, 8))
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
	shares := influenceOf(trials(40, "tile"))
	if len(shares) != 2 || math.Abs(shares["tile"]-1) > 1e-9 || shares["idle"] > 0 {
		t.Errorf("got %v, want tile to explain everything and idle nothing", shares)
	}
}

func TestImprovementsOf(t *testing.T) {
	got := improvementsOf([]paramstore.Trial{
		{Failure: plan.FailWrong, TimeUS: 1}, {TimeUS: 8}, {TimeUS: 9}, {TimeUS: 4}, {TimeUS: 4},
	})
	want := []improvement{{2, 8}, {4, 4}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// large has a name and a failure message of its own for each problem.
func large(problems, each int) Source {
	s := source(nil)
	all := trials(each, "tile")
	asked := 0
	for i := range problems {
		s.Problems = append(s.Problems, made(fmt.Sprint("layer ", i), int64(1+i%64), float64(2+i%7), 8))
	}
	s.Trials = func(parammap.Key) ([]paramstore.Trial, error) {
		asked++
		all[0].Failure = plan.FailRuntime
		all[0].Detail = strings.Repeat("x", asked%100)
		return all, nil
	}
	return s
}

func BenchmarkWrite_MillionTrials(b *testing.B) {
	for b.Loop() {
		render(b, large(5000, 200))
	}
}
