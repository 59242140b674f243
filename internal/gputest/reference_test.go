package gputest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// forEachFamily runs a parallel test for each family, with the launches of its configs at one shape, compiled.
// It takes the first `most` configs, whose cubins other tests need too.
func forEachFamily(t *testing.T, list []family, shape string, most int, test func(*testing.T, *manifest.Instance, []rules.Values)) {
	for _, f := range list {
		t.Run(f.String(), func(t *testing.T) {
			t.Parallel()
			configs := f.sample(t)
			p := f.over(t, configs[:min(most, len(configs))], shape)
			selection.Compile(t.Context(), runner.Backend{Pool: pool}, device.Arch, p)
			reserve(t, 1)
			test(t, p[0].Instance, p[0].Configs())
		})
	}
}

// inspect runs a config, which must pass, and returns every buffer of the problem.
func inspect(t *testing.T, in *manifest.Instance, config rules.Values, data memory) memory {
	t.Helper()
	options := runner.InspectOptions{Data: data}
	for _, b := range must(in.Setup()).Buffers {
		options.Read = append(options.Read, b.Name)
	}
	reading, buffers, err := sharedRunner.Inspect(t.Context(), in, config, options)
	check(t, err)
	if reading.Failure != "" {
		t.Errorf("%v --config %q\n%s: %s", in.Problem, config, reading.Failure, reading.Detail)
	}
	if buffers == nil {
		t.FailNow()
	}
	return buffers
}

func relativeError(got, want []float64) float64 {
	difference := new(mat.VecDense)
	right := mat.NewVecDense(len(want), want)
	difference.SubVec(mat.NewVecDense(len(got), got), right)
	return difference.Norm(2) / right.Norm(2)
}

// tolerance is what docs/formats.md promises.
func tolerance(in *manifest.Instance) float64 {
	switch {
	case in.Kernel.Name == "mlp":
		return 1e-5
	case in.Problem["act"] == "bf16" || in.Problem["act_quant"] == "fp8":
		return 8e-3
	}
	return 1e-3
}

// expect checks a run's output, and the CUDA reference's, against an answer made in Go.
func expect(t *testing.T, in *manifest.Instance, m memory, want []float64) {
	t.Helper()
	setup := must(in.Setup())
	output := setup.Buffers[slices.IndexFunc(setup.Buffers, func(b plan.Buffer) bool { return b.Role == plan.Output })]
	for name, limit := range map[string]float64{output.Name: tolerance(in), output.Expect: 5e-6} {
		if e := relativeError(floats(m[name], setup.Buffer(name).Type), want); !(e <= limit) {
			t.Errorf("%v: %s differs from float64 by %.3g, above %g", in.Problem, name, e, limit)
		}
	}
}

func againstFloat64(t *testing.T, in *manifest.Instance, config rules.Values, data memory) {
	t.Helper()
	m := inspect(t, in, config, data)
	if in.Kernel.Name == "mlp" {
		expect(t, in, m, m.linearPass(in.Problem))
	} else {
		expect(t, in, m, m.quantisedProduct(in.Problem, must(in.Setup()).Buffer("x").Type))
	}
}

func TestGPUReferencesAgreeWithFloat64(t *testing.T) {
	gpu := needGPU(t)
	list := slices.Concat(families("gemm", gpu, allKinds...), families("mlp", gpu, passes...), families("moe", gpu, coreKinds...),
		families("moe", gpu, "format=fp4 mode=up", "format=fp4 mode=down", coreKinds[5]+" mode=down"))
	forEachFamily(t, list, "m=11 n=76 k=416", 1, func(t *testing.T, in *manifest.Instance, configs []rules.Values) {
		againstFloat64(t, in, configs[0], nil)
	})
}

// Sums of these activations overflow fp16, and these scales are below its normal range.
func TestGPULargeActivationsWithSmallScales(t *testing.T) {
	gpu := needGPU(t)
	kinds := append(slices.Clone(coreKinds), "format=q8_0 act=q8_1")
	list := slices.Concat(families("gemm", gpu, kinds...), families("moe", gpu, "format=fp4"))
	for _, other := range cards(gpu)[1:] {
		list = append(list, family{kernel: "gemm", kind: "format=fp4", gpu: other})
	}
	forEachFamily(t, list, "m=9 n=72 k=1024", 3, func(t *testing.T, in *manifest.Instance, configs []rules.Values) {
		setup := must(in.Setup())
		rng := rand.New(rand.NewPCG(1, 2))
		data := memory{}
		between := func(name string, low, high float64) {
			b := setup.Buffer(name)
			data[name] = encode(b.Type, int(b.Count), func(int) float64 { return low + (high-low)*rng.Float64() })
		}
		// Each block of 32 has one sign, so its sum is as large as can be.
		x := setup.Buffer("x")
		data["x"] = encode(x.Type, int(x.Count), func(i int) float64 { return float64(i/32%2*2-1) * (30000 + 30000*rng.Float64()) })
		switch format := in.Problem["format"].(string); format {
		case "q4_0", "q8_0":
			data["weight"] = inspect(t, in, configs[0], nil)["weight"]
			for block := range slices.Chunk(data["weight"], map[string]int{"q4_0": 18, "q8_0": 34}[format]) {
				copy(block, plan.Type("f16").AppendFloat(nil, 1e-5+1e-5*rng.Float64()))
			}
		case "mxfp4":
			for i := range setup.Buffer("scales").Count {
				data["scales"] = append(data["scales"], byte(107+i%4))
			}
		case "nvfp4":
			between("global_scale", 1e-7, 2e-7)
		default:
			between("scales", 1e-5, 2e-5)
		}
		for _, config := range configs {
			againstFloat64(t, in, config, data)
		}
	})
}

// MXFP4 keeps a row's scales in 16 bits. Each column of this product sees one block alone.
func TestGPUMxfp4IsExactOver24Octaves(t *testing.T) {
	const k = 25 * 32
	list := families("gemm", needGPU(t), "format=mxfp4", "format=mxfp4 act_quant=fp8")
	forEachFamily(t, list, "m=800 n=16 k=800", 3, func(t *testing.T, in *manifest.Instance, configs []rules.Values) {
		data := memory{"x": identity(k)}
		for i := range 16 * 25 {
			data["scales"] = append(data["scales"], byte(115+i%25))
		}
		for _, config := range configs {
			m := inspect(t, in, config, data)
			got := floats(m["y"], "f16")
			for i, want := range m.quantisedProduct(in.Problem, "f16") {
				// Rounding X's ones leaves them a float32 step away.
				if math.Abs(got[i]-want) > 1e-6*math.Abs(want) {
					t.Fatalf("--config %q: y[%d] is %g, not %g", config, i, got[i], want)
				}
			}
		}
	})
}

func identity(k int) []byte {
	return encode("f16", k*k, func(i int) float64 { return 1 - math.Min(1, float64(i%(k+1))) })
}

func TestGPULopsidedRouting(t *testing.T) {
	const tokens = 70
	list := families("moe", needGPU(t), "format=fp4", "format=fp4 mode=up", coreKinds[5], roundedKinds[4]+" mode=up", roundedKinds[5])
	forEachFamily(t, list, "m=70 n=80 k=160", 4, func(t *testing.T, in *manifest.Instance, configs []rules.Values) {
		for name, route := range map[string]func(pair int) float64{
			"all on the last expert":      func(int) float64 { return 7 },
			"most experts have no tokens": func(pair int) float64 { return float64(2 + 3*(pair%2)) },
			"one token apart":             func(pair int) float64 { return float64(min(pair, 1)) },
			"padding among the ids":       func(pair int) float64 { return float64(pair%5 - 1) },
		} {
			t.Run(name, func(t *testing.T) {
				for _, config := range configs {
					againstFloat64(t, in, config, memory{"ids": encode("i32", 2*tokens, route)})
				}
			})
		}
	})
}

// A server may have no tokens to run, and the driver refuses an empty grid.
func TestNoTokensLaunchNothing(t *testing.T) {
	for _, f := range slices.Concat(families("gemm", known("h100"), allKinds...), families("moe", known("h100"), allKinds...)) {
		in := f.at(t, "m=16 n=256 k=256")
		in.Problem["m"] = int64(0)
		if call, err := in.Plan(in.Default); err != nil || len(call.Launches) > 0 {
			t.Errorf("%v: %d launches, and error %v", f, len(call.Launches), err)
		}
	}
}

func TestGPURepeatsAreBitIdentical(t *testing.T) {
	gpu := needGPU(t)
	repeat := func(t *testing.T, in *manifest.Instance, configs []rules.Values) {
		for _, config := range configs {
			if config["split"] == int64(1) && config["schedule"] != "persistent" {
				continue // a split launch does all that a whole one does
			}
			r, _, err := sharedRunner.Inspect(t.Context(), in, config, runner.InspectOptions{Repeats: 1000})
			if err != nil || r.Failure != "" {
				t.Errorf("--config %q: %s %s %v", config, r.Failure, r.Detail, err)
			}
		}
	}
	forEachFamily(t, families("gemm", gpu, "format=fp4", roundedKinds[1]), manyTiles, 4, repeat)
	forEachFamily(t, families("moe", gpu, roundedKinds[0]), "m=300 n=4096 k=352", 4, repeat)
	list := slices.Concat(families("gemm", gpu, coreKinds[5], coreKinds[9]),
		families("moe", gpu, "format=fp4"), families("mlp", gpu, passes[2]))
	for _, other := range cards(gpu)[1:] {
		list = append(list, family{kernel: "gemm", kind: "format=fp4", gpu: other})
	}
	forEachFamily(t, list, "m=33 n=1000 k=2880", 1, repeat)
}
