package gputest

import (
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// technique is a config that random draws would seldom reach, with shapes at which it is legal.
type technique struct {
	kernel, kind, config string
	shapes               []string
}

func techniques() []technique {
	const (
		transposed = "variant=wgmma transposed=true "
		stream     = "variant=wgmma stream_k=true schedule=persistent split=1 "
		grouped    = "format=int4 group=128"
		gatedFP8   = "act_quant=fp8 format=fp8 group=128 block_rows=128 bias=true gate=silu"
	)
	// Each has a part of a block. With a gate, the up rows start inside one.
	blocks := []string{"m=17 n=192 k=2880", "m=301 n=448 k=1120", "m=600 n=9280 k=352"}
	// A tile in many parts, in a few, and after whole tiles in two at most.
	streams := []string{"m=150 n=320 k=8992", "m=515 n=2240 k=1120", "m=601 n=30016 k=352"}
	fewPairs := []string{
		"m=1 n=2048 k=768 experts=128 top_k=8 mode=down", "m=3 n=200 k=2880", "m=2 n=72 k=32 top_k=1", "m=5 n=136 k=352 experts=40 top_k=11",
	}
	scanned := append([]string{"m=128 n=200 k=352 routing=skewed", "m=31 n=72 k=1120 experts=128 top_k=8 mode=up"}, fewPairs...)
	return []technique{
		{"gemm", blocksKind, transposed + "tile_m=128", append(blocks, "m=70 n=76 k=32")},
		{"gemm", blocksKind, transposed + "tile_m=256 multicast=2 overlap=spread", blocks},
		{"gemm", blocksKind, transposed + "tile_m=128 tile_n=192 stages=3 store=staged", blocks},
		{"gemm", blocksKind, transposed + "tile_m=192 warps_n=12 tile_k=256 stages=2", blocks},
		{"gemm", gatedFP8, transposed + "tile_m=128 tile_n=256 stages=3 store=staged", blocks},
		{"gemm", gatedFP8, transposed + "tile_m=64 tile_n=64 warps_n=4", blocks},
		{"moe", blocksKind, transposed + "tile_m=128 store=staged", blocks},
		{"moe", gatedFP8 + " mode=up", transposed + "tile_m=64 warps_n=4", blocks},

		{"gemm", grouped, stream + "tile_m=128", streams},
		{"gemm", grouped + " gate=silu bias=true", stream + "tile_m=128 store=staged stages=3 multicast=2 overlap=packed", streams},
		{"gemm", foldedKind, stream + "tile_m=256", streams},
		{"gemm", blocksKind, stream + "transposed=true tile_m=256 store=staged stages=3", streams},

		{"gemm", grouped, "variant=mma tile_m=8 tile_n=80 warps_n=1 overlap=spread", awkward},
		{"gemm", "format=nf4 group=64", "variant=mma tile_m=16 overlap=packed", awkward},
		{"gemm", "format=nf4 group=64", "variant=wgmma tile_m=32 overlap=spread", awkward},

		{"moe", grouped + " bias=true", "variant=mma tile_m=8 dispatch=by_slot overlap=spread", fewPairs},
		{"moe", grouped + " gate=silu mode=up", "variant=mma tile_m=8 dispatch=by_slot", fewPairs},
		{"moe", roundedKinds[3], "variant=mma tile_m=8 warps_k=1 dispatch=by_slot", fewPairs},
		{"moe", "format=q4_0 act=q8_1", "variant=mma tile_m=8 dispatch=by_slot", fewPairs},
		{"moe", grouped + " gate=silu", "variant=mma tile_m=8 dispatch=scanned overlap=packed", scanned},
		{"moe", roundedKinds[5], "variant=mma tile_m=48 dispatch=scanned", scanned},
	}
}

// on returns every launch of the technique at each shape. Another card has no overlap, and no wgmma.
func (c technique) on(t *testing.T, gpu gpus.Spec) (problems []*selection.Problem) {
	config := values(c.config)
	if gpu.Arch < 90 {
		delete(config, "overlap")
	}
	for turn, shape := range c.shapes {
		in := family{kernel: c.kernel, kind: c.kind, gpu: gpu}.at(t, shape)
		legal := launches(in, []rules.Values{config}, turn)
		if len(legal) == 0 {
			t.Fatalf("%s %s has no legal launch at %s", c.kind, c.config, shape)
		}
		problems = append(problems, withConfigs(in, legal...))
	}
	return problems
}

func techniqueBatches(present gpus.Spec) (batches []batch) {
	for _, gpu := range cards(present) {
		for _, c := range techniques() {
			f := family{kernel: c.kernel, kind: c.kind, gpu: gpu}
			isPortable := strings.Contains(c.config, "dispatch")
			if f.lacks() == nil && (isPortable || gpu.Arch == 90) {
				name := f.String() + "/" + strings.ReplaceAll(c.config, " ", ",")
				batches = append(batches, batch{name: name, problems: func(t *testing.T) []*selection.Problem { return c.on(t, gpu) }})
			}
		}
	}
	return batches
}

func TestGPUTechniques(t *testing.T) { verifyAll(t, techniqueBatches(needGPU(t)), 1) }

func TestEveryTechniqueHasALegalLaunch(t *testing.T) {
	t.Parallel()
	for _, b := range techniqueBatches(known("h100")) {
		for _, p := range b.problems(t) {
			for _, config := range p.Configs() {
				if _, err := p.Instance.Plan(config); err != nil {
					t.Errorf("%s: %v", b.name, err)
				}
			}
		}
	}
}

// With whole tiles, a quarter of an A6000's SMs would have none of this layer.
func TestTheDefaultFillsAnA6000(t *testing.T) {
	in := bind(t, "gemm", "format=int4 group=128 m=64 n=8192 k=8192", known("a6000"))
	blocks := must(in.Plan(in.Default)).Launches[0].Grid[0]
	if idle := (84 - blocks%84) % 84; float64(idle) > 0.1*float64(blocks) {
		t.Errorf("%d blocks leave %d of their last wave's SMs idle", blocks, idle)
	}
}
