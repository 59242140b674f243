package gputest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

const table4 = "format=table4 table=[0,0.03,4,6,2,3,1,1.5,-0.2,-0.03,-4,-5.5,-2,-3,-1,-1.25]"

const (
	blocksKind = "act_quant=fp8 act=bf16 format=fp8 group=128 block_rows=128"
	foldedKind = "act_quant=fp8 act=bf16 format=int4 group=128 fold_scales=true"
)

// A kind is a problem without its dimensions. The core kinds have one of each format, and between
// them every decoder and every extra launch.
var (
	coreKinds = []string{
		"format=fp4", "format=nf4 group=64", table4, "format=mxfp4", "format=nvfp4",
		"format=int4 group=128 zeros=true act_order=true", "format=int8", "format=q4_0", "format=q8_0", "format=q4_0 act=q8_1",
		"format=fp8",
	}
	// Every exact pair of weights and rounded X. The first few have one of each way to sum, and each gate.
	roundedKinds = []string{
		"act_quant=fp8 format=fp8", "act_quant=fp8 format=fp8 group=128 gate=silu", "act_quant=int8 format=int4 bias=true gate=gelu_tanh",
		"act_quant=fp8 format=int4 group=128 zeros=true act_order=true", "act_quant=fp8 act=bf16 format=mxfp4 bias=true gate=swiglu_oai",
		"act_quant=int8 format=int8 group=32 bias=true",
		"act_quant=fp8 act=bf16 format=fp8 group=128", "act_quant=int8 format=int8", "act_quant=int8 act=bf16 format=int8 group=128 act_order=true",
		"act_quant=fp8 format=int4", "act_quant=fp8 format=int4 group=128", "act_quant=fp8 act=bf16 format=int4 group=32 zeros=true",
		"act_quant=int8 format=int4 zeros=true", "act_quant=int8 act=bf16 format=int4 group=64 zeros=true",
		"act_quant=fp8 format=fp4", "act_quant=fp8 format=fp4 group=64", "act_quant=fp8 act=bf16 format=fp4 group=32",
		"act_quant=int8 format=fp4", "act_quant=int8 act=bf16 format=fp4",
		"act_quant=fp8 format=mxfp4", "act_quant=int8 format=mxfp4", "act_quant=int8 act=bf16 format=mxfp4",
		blocksKind, foldedKind, "act_quant=fp8 format=fp8 group=128 block_rows=128 bias=true gate=silu",
		"act_quant=fp8 format=int4 group=32 zeros=true fold_scales=true gate=silu",
		"act_quant=int8 format=int4 group=128 act_order=true fold_scales=true", "act_quant=int8 act=bf16 format=int4 group=64 zeros=true fold_scales=true",
	}
	epilogueKinds = []string{
		"format=fp4 bias=true", "format=int4 group=64 zeros=true gate=silu", "format=q8_0 act=q8_1 bias=true gate=gelu_tanh",
		"act=bf16 format=mxfp4 bias=true gate=swiglu_oai",
	}
	allKinds = slices.Concat(coreKinds, roundedKinds, epilogueKinds, []string{
		"format=fp8 group=128 block_rows=128", "act=bf16 format=fp8 group=128 block_rows=128 gate=silu",
		"format=fp8 group=128", "act=bf16 format=fp8", "act=bf16 format=fp8 group=128", "format=int8 group=32", "act=bf16 format=int8 group=128",
		"format=int8 zeros=true gate=silu", "act=bf16 format=int8 group=32 zeros=true act_order=true",
		"format=fp4 group=32", "format=fp4 group=64", "format=fp4 group=128", "format=nf4", table4 + " group=32", table4 + " group=128",
		"format=int4", "format=int4 group=32", "format=int4 group=64", "format=int4 group=128", "format=int4 group=64 act_order=true",
		"format=int4 zeros=true", "format=int4 group=32 zeros=true", "format=q8_0 act=q8_1",
		"act=bf16 format=fp4", "act=bf16 format=fp4 group=32", "act=bf16 format=nf4 group=64", "act=bf16 " + table4,
		"act=bf16 format=mxfp4", "act=bf16 format=nvfp4", "act=bf16 format=int4", "act=bf16 format=int4 group=128 zeros=true",
		"act=bf16 format=int4 group=32 act_order=true", "act=bf16 format=int8", "act=bf16 format=q4_0", "act=bf16 format=q8_0",
	})
	passes     = []string{"pass=forward", "pass=backward_input", "pass=backward_weight"}
	otherCards = []string{"v100", "t4", "a6000", "rtx4090", "rtx5070-laptop"}
)

// family is one kind of problem on one kind of card.
type family struct {
	kernel, kind string
	gpu          gpus.Spec
}

func (f family) String() string {
	words := slices.DeleteFunc(strings.Fields(f.kind), func(word string) bool { return strings.HasPrefix(word, "table=") })
	return fmt.Sprintf("%s/sm_%d/%s", f.kernel, f.gpu.Arch, strings.Join(words, ","))
}

// lacks returns what the card does not take, by docs/formats.md.
func (f family) lacks() (missing []string) {
	for setting, arch := range map[string]int{"act=bf16": 80, "act=q8_1": 75, "act_quant=int8": 75, "act_quant=fp8": 89} {
		if _, value, _ := strings.Cut(setting, "="); f.gpu.Arch < arch && strings.Contains(f.kind, setting) {
			missing = append(missing, value)
		}
	}
	if f.gpu.Arch == 100 && strings.Contains(f.kind, "act_quant=fp8") {
		missing = append(missing, "fp8")
	}
	return missing
}

func families(kernel string, gpu gpus.Spec, kinds ...string) (list []family) {
	for _, kind := range kinds {
		if f := (family{kernel: kernel, kind: kind, gpu: gpu}); f.lacks() == nil {
			list = append(list, f)
		}
	}
	return list
}

// at binds the family to some dimensions.
func (f family) at(t *testing.T, shape string) *manifest.Instance {
	t.Helper()
	if f.kernel == "moe" {
		shape = "experts=8 top_k=2 " + shape
	}
	return bind(t, f.kernel, shape+" "+f.kind, f.gpu)
}

// sample draws a config for each regime that the card has: a small batch or a large one, then the
// same with wgmma. Each costs a compilation, which every shape and launch of it then shares.
func (f family) sample(t *testing.T) (configs []rules.Values) {
	t.Helper()
	for i, regime := range []struct{ shape, only string }{
		{shape: "m=16 n=8192 k=8192", only: "variant=mma"},
		{shape: "m=128 n=8192 k=8192", only: "variant=mma"},
		{shape: "m=48 n=8192 k=8192", only: "variant=wgmma"},
		{shape: "m=2048 n=8192 k=8192", only: "variant=wgmma schedule=persistent"},
	} {
		if i > 1 && f.kernel == "mlp" {
			break
		}
		in := f.at(t, regime.shape)
		only := map[string][]any{}
		for name, v := range values(regime.only) {
			only[name] = []any{v}
		}
		space, err := in.Space(only)
		check(t, err)
		drawn := selection.Sample(in, space, 1, uint64(10*f.gpu.Arch+i))
		hasWgmma := f.gpu.Arch == 90 && !strings.Contains(f.kind, "q8_1")
		if len(drawn) == 0 && (i < 2 || hasWgmma) {
			t.Fatalf("%v has no config with %s at %s", f, regime.only, regime.shape)
		}
		configs = append(configs, drawn...)
	}
	return configs
}

// oneOf returns a list of the config whose turn it is.
func oneOf(configs []rules.Values, turn int) []rules.Values {
	return []rules.Values{configs[turn%len(configs)]}
}

// choices returns a parameter's values, or one nil if the kernel has no such parameter.
func choices(in *manifest.Instance, name string) []any {
	r := in.Kernel.Rules
	if i := slices.Index(r.ParameterNames(), name); i >= 0 {
		return r.Parameters[i].Values
	}
	return []any{nil}
}

// launches returns the legal ways to launch configs: whole, and split under each schedule. `turn`
// chooses among the splits.
func launches(in *manifest.Instance, configs []rules.Values, turn int) (legal []rules.Values) {
	splits := choices(in, "split")
	for i, config := range configs {
		for j, schedule := range choices(in, "schedule") {
			for _, split := range []any{splits[0], splits[1+(turn+i+j)%(len(splits)-1)]} {
				partial := maps.Clone(config)
				partial["schedule"] = schedule
				partial["split"] = split
				if c := must(in.Kernel.Rules.Complete(in.Problem, in.GPU, partial)); in.Check(c) == nil {
					legal = append(legal, c)
				}
			}
		}
	}
	return legal
}

func withConfigs(in *manifest.Instance, configs ...rules.Values) *selection.Problem {
	p := &selection.Problem{Job: shapes.Job{Name: in.Kernel.Name, Kernel: in.Kernel, Problem: in.Problem}, Instance: in}
	for _, config := range configs {
		p.Candidates = append(p.Candidates, selection.Candidate{Config: config})
	}
	return p
}

// over returns the launches of configs at each shape. Where none is legal, it takes the default.
func (f family) over(t *testing.T, configs []rules.Values, shapes ...string) (problems []*selection.Problem) {
	t.Helper()
	for turn, shape := range shapes {
		in := f.at(t, shape)
		legal := launches(in, configs, turn+len(f.kind))
		if len(legal) == 0 {
			legal = launches(in, []rules.Values{in.Default}, turn)
		}
		if len(legal) == 0 {
			t.Fatalf("%v has no legal launch at %s", f, shape)
		}
		problems = append(problems, withConfigs(in, legal...))
	}
	return problems
}
