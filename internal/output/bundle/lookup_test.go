package bundle

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/lookuptest"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func compileCpp(t *testing.T, args ...string) (program string) {
	if exec.Command("c++", "-E", "-include", "nlohmann/json_fwd.hpp", "-xc++", os.DevNull).Run() != nil {
		t.Skip("the example needs a C++ compiler and nlohmann/json.hpp")
	}
	program = filepath.Join(t.TempDir(), "program")
	output(t, exec.Command("c++", append([]string{"-std=c++17", "-Wall", "-Werror", "-o", program}, args...)...))
	return program
}

// toyWinners returns those of the shared cases' map that a bundle can hold.
func toyWinners() (items []Item) {
	k := must(kernels.Load(lookuptest.Path("kernel.yaml")))
	for _, e := range must(parammap.Read(lookuptest.Path("param_map.json"))).Entries {
		if !e.Replayed {
			items = append(items, Item{GPU: e.Card(), Kernel: k, Problem: e.Problem, Config: e.Config, TimeUS: e.TimeUS})
		}
	}
	return items
}

// checkReaders asks the Python and the C++ reader of a bundle of the items.
func checkReaders(t *testing.T, items []Item, kernel string, cases []lookuptest.Case) {
	var queries []query
	for _, c := range cases {
		queries = append(queries, query{GPU: c.GPU, Kernel: kernel, Problem: c.Problem})
	}
	// A bundle's reader says nothing of staleness or other cards, and the C++ example nothing of the match.
	check := func(t *testing.T, answers []answer, saysMatch bool) {
		for i, c := range cases {
			got := answers[i]
			if got.Config.String() != c.Config.String() || (got.Error == "") != (c.Error == "") || saysMatch && got.Match != c.Match {
				t.Errorf("%s: got %s %s%s, want %s %s%s", c.Why, got.Match, got.Config, got.Error, c.Match, c.Config, c.Error)
			}
		}
	}
	t.Run("python", func(t *testing.T) { check(t, ask(t, uncompiled(items), queries), true) })
	t.Run("cpp", func(t *testing.T) {
		cmd := exec.Command(compileCpp(t, "-I../../../examples/cpp", "testdata/choose.cpp"))
		cmd.Stdin = bytes.NewReader(append(uncompiledJSON(items), must(json.Marshal(queries))...))
		var answers []answer
		must(0, json.Unmarshal(output(t, cmd), &answers))
		check(t, answers, false)
	})
}

func TestSharedLookupCases(t *testing.T) {
	checkReaders(t, toyWinners(), lookuptest.Kernel, lookuptest.Cases(t, "bundle"))
}

func TestDecodeWinnersDoNotServePrefill(t *testing.T) {
	gemm := must(kernels.Load("gemm"))
	one := winner(gemm, "h100", "m=1 n=8192 k=8192", "stages=3")
	sixteen := winner(gemm, "h100", "m=16 n=8192 k=8192", "stages=6")
	decode := winner(gemm, "h100", "m=12 n=8192 k=8192", "")
	prefill := winner(gemm, "h100", "m=2048 n=8192 k=8192", "")
	checkReaders(t, []Item{one, sixteen}, "gemm", []lookuptest.Case{
		{Why: "decode", GPU: decode.GPU, Problem: decode.Problem, Match: "nearest", Config: sixteen.Config},
		{Why: "prefill", GPU: prefill.GPU, Problem: prefill.Problem, Match: "default", Config: prefill.Config},
	})
}
