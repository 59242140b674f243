package bench

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

func TestTotals(t *testing.T) {
	var timed []Timed
	add := func(name, kernel, problem string, count int64, us, cublas float64) {
		k, loadErr := kernels.Load(kernel)
		values, err := rules.ParseValues(problem)
		if loadErr != nil || err != nil {
			t.Fatal(loadErr, err)
		}
		p := &selection.Problem{
			Job:        shapes.Job{Name: name, Count: count, Kernel: k, Problem: values},
			Candidates: []selection.Candidate{{Source: "winner"}},
		}
		timed = append(timed, Timed{Problem: p, Results: []Result{{TimeUS: us, CublasUS: cublas}}})
	}
	add("a", "gemm", "format=fp4 m=1 n=64", 10, 1, 4)
	add("b", "gemm", "format=fp4 m=1 n=32", 1, 10, 20)
	add("a", "gemm", "format=nf4 m=1 n=64", 10, 2, 4)
	// Experts count towards the model, and have no cuBLAS time.
	add("a", "gemm", "format=fp4 m=16 n=64", 10, 3, 4)
	add("c", "moe", "format=fp4 m=16 n=64 mode=up", 2, 5, 0)
	// A shape that has no time leaves no total.
	add("a", "gemm", "format=fp4 m=32 n=64", 10, 3, 4)
	add("b", "gemm", "format=fp4 m=32 n=32", 1, 0, 0)
	// Layers add up whatever their bias and gate, unless one is listed in two ways.
	add("a", "gemm", "format=fp4 m=64 n=64 bias=true", 1, 3, 4)
	add("b", "gemm", "format=fp4 m=64 n=32 gate=silu", 1, 1, 4)
	add("b", "gemm", "format=nf4 m=64 n=32", 1, 2, 4)
	add("b", "gemm", "format=nf4 m=64 n=32 gate=silu", 1, 1, 4)

	var got []string
	for _, total := range Totals(timed) {
		got = append(got, fmt.Sprintf("%v: %d shapes, %g µs, %gx", total.Problem, total.Shapes, total.TimeUS, total.Speedup))
	}
	want := []string{
		"format=fp4 m=1: 2 shapes, 20 µs, 3x",
		"format=nf4 m=1: 1 shapes, 20 µs, 2x",
		"format=fp4 m=16: 2 shapes, 40 µs, 0x",
		"format=fp4 m=64: 2 shapes, 4 µs, 2x",
		"format=nf4 m=64: 1 shapes, 2 µs, 2x",
		"format=nf4 gate=silu m=64: 1 shapes, 1 µs, 4x",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
