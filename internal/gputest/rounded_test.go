package gputest

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// roughActivations has tokens of many sizes, all-zero tokens and groups, and channels 40 times the rest.
func roughActivations(x *plan.Buffer, k int) []byte {
	rng := rand.New(rand.NewPCG(3, 4))
	return encode(x.Type, int(x.Count), func(i int) float64 {
		token, column := i/k, i%k
		v := math.Ldexp(rng.NormFloat64(), -token%3)
		switch {
		case token%5 == 1, token%5 == 2 && column/128 == 1:
			return 0
		case column%997 == 5:
			return 40 * v
		}
		return v
	})
}

// eachTokenAgreesWithFloat64 looks at tokens one by one, so that large ones cannot hide a fault in small ones.
func eachTokenAgreesWithFloat64(t *testing.T, in *manifest.Instance, configs []rules.Values) {
	setup := must(in.Setup())
	x := setup.Buffer("x")
	data := memory{"x": roughActivations(x, size(in.Problem, "k"))}
	var want []float64
	for _, config := range configs {
		m := inspect(t, in, config, data)
		if want == nil {
			want = m.quantisedProduct(in.Problem, x.Type)
		}
		expect(t, in, m, want)
		got := floats(m["y"], setup.Buffer("y").Type)
		width := len(got) / size(in.Problem, "m")
		for at := 0; at < len(got); at += width {
			mine, right := got[at:][:width], want[at:][:width]
			if e := relativeError(mine, right); !slices.Equal(mine, right) && !(e <= 2*tolerance(in)) {
				t.Fatalf("--config %q: token %d differs from float64 by %.3g", config, at/width, e)
			}
		}
	}
}

func TestGPUOutliersAndZeroTokens(t *testing.T) {
	gpu := needGPU(t)
	kinds := slices.Concat(roundedKinds, epilogueKinds, []string{"format=fp8", "format=fp8 group=128", "format=int8 group=32"})
	forEachFamily(t, families("gemm", gpu, kinds...), "m=17 n=208 k=2880", 4, eachTokenAgreesWithFloat64)
	forEachFamily(t, families("moe", gpu, roundedKinds[:6]...), "m=17 n=208 k=2880", 4, eachTokenAgreesWithFloat64)
	for _, shape := range []string{"m=1 n=2880 k=2880", "m=7 n=256 k=10944", "m=3 n=256 k=7392", "m=16 n=256 k=128"} {
		forEachFamily(t, families("gemm", gpu, roundedKinds[:6]...), shape, 3, eachTokenAgreesWithFloat64)
	}
	for _, other := range cards(gpu)[1:] {
		forEachFamily(t, families("gemm", other, roundedKinds[:6]...), "m=17 n=208 k=2880", 1, eachTokenAgreesWithFloat64)
	}
}

// A server decodes with 16-bit activations and prefills with 8-bit ones, from one copy.
func TestGPUPackedWeightsDoNotDependOnActQuant(t *testing.T) {
	const shape = "m=11 n=76 k=416"
	forEachFamily(t, families("gemm", needGPU(t), roundedKinds...), shape, 1, func(t *testing.T, in *manifest.Instance, configs []rules.Values) {
		rounded := inspect(t, in, configs[0], nil)
		plain := bind(t, "gemm", in.Problem.String()+" act_quant=none", in.GPU)
		packed := inspect(t, plain, plain.Default, nil)
		for _, b := range must(in.Setup()).Buffers {
			if (b.Role == plan.Stored || b.Role == plan.Packed) && !bytes.Equal(rounded[b.Name], packed[b.Name]) {
				t.Errorf("%s differs", b.Name)
			}
		}
	})
}

func TestInexactPairsAreRefused(t *testing.T) {
	for kind, reason := range map[string]string{
		"format=fp8 act_quant=int8":                  "act_quant int8 is for",
		"format=int8 act_quant=fp8":                  "act_quant fp8 is for",
		"format=nf4 act_quant=fp8":                   "act_quant fp8 is for",
		"format=nvfp4 act_quant=int8":                "act_quant int8 is for",
		"format=int8 zeros=true act_quant=int8":      "needs 9 bits",
		"format=fp8 block_rows=128":                  "block_rows is for",
		"format=int4 act_quant=fp8 fold_scales=true": "fold_scales is for",
		"format=fp8 group=64":                        "128 for fp8",
		"format=fp8 gate=silu n=4097":                "so is even",
		"format=q8_0 act=q8_1 act_quant=int8":        "act_quant int8 is for",
	} {
		problem, err := kernel("gemm").Rules.Problem(values("m=16 n=4096 k=4096 " + kind))
		if err == nil {
			_, err = kernel("gemm").Bind(problem, known("h100"))
		}
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: the error is %v, and must say %q", kind, err, reason)
		}
	}
}
