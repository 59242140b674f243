package main

import (
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/bench"
	"github.com/tuna-autotuner/tuna/internal/rules"
)

func TestBenchFormats(t *testing.T) {
	about := subject{Name: "=qkv", Kernel: "gemm", Count: 80, Problem: rules.Values{"m": int64(16)}}
	result := bench.Result{TimeUS: 20, Samples: 250, Noise: 0.004, CublasUS: 70, ReadFloorUS: 16, RelError: 2e-4}
	out := benchOutput{
		results[benchRow]{GPU: "card", Results: []benchRow{{subject: about, Source: "winner", Result: result}, {subject: about, Error: "no winner"}}},
		[]bench.Total{{Problem: about.Problem, Source: "winner", Shapes: 1, TimeUS: 1600, CublasUS: 5600, Speedup: 3.5}},
	}
	for format, wanted := range map[string][]string{
		"table":    {"=qkv m=16 winner 250 - 20.00 0.40% - - - - 16.00 70.00 3.50x 2.0e-04", "- no winner", "m=16 winner 1 1600.0 - 5600.0 3.50x"},
		"markdown": {"| 16.00 | 70.00 | 3.50x |", "| 1600.0 | - | 5600.0 | 3.50x |"},
		"csv":      {"card,'=qkv,gemm,80,m=16,winner,,250,,20,0.004,,,,,16,70,0.0002,,", ",no winner"},
		"json":     {`"gpu": "card"`, `"time_us": 20,`, `"cublas_us": 70,`, `"read_floor_us": 16,`, `"rel_error": 0.0002,`, `"speedup": 3.5`},
	} {
		var text strings.Builder
		if err := (&app{stdout: &text}).printBench(out, format); err != nil {
			t.Fatal(err)
		}
		for _, want := range wanted {
			if !strings.Contains(strings.Join(strings.Fields(text.String()), " "), want) {
				t.Errorf("%s lacks %q:\n%s", format, want, text.String())
			}
		}
	}
}
