package gputest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

var (
	// Tails in every dimension, and a k that is shorter than any pipeline or that ends inside a group.
	awkward = []string{"m=17 n=200 k=2880", "m=16 n=256 k=128", "m=3 n=72 k=32", "m=150 n=330 k=1120"}
	// More tiles than SMs, so that a persistent block takes several.
	manyTiles = "m=300 n=30000 k=352"
	// Real layers that other kernels refused, or read beyond.
	troublesome = []string{"m=1 n=2880 k=2880", "m=7 n=2048 k=10944", "m=17 n=1024 k=7392"}
	oddRows     = "m=3 n=50257 k=768"
)

// batch is problems that share cubins. They are made when its test runs.
type batch struct {
	name     string
	problems func(*testing.T) []*selection.Problem
}

func (f family) batch(shapes ...string) batch {
	return batch{name: f.String(), problems: func(t *testing.T) []*selection.Problem { return f.over(t, f.sample(t), shapes...) }}
}

// oneConfigBatch compiles only one of the family's configs.
func (f family) oneConfigBatch(turn int, shapes ...string) batch {
	return batch{name: f.String(), problems: func(t *testing.T) []*selection.Problem {
		return f.over(t, oneOf(f.sample(t), turn), shapes...)
	}}
}

// cards returns the card that is present, then those whose code it can run.
func cards(present gpus.Spec) []gpus.Spec {
	list := []gpus.Spec{present}
	for _, name := range otherCards {
		if selection.CanRunAs(present, known(name)) == nil {
			list = append(list, known(name))
		}
	}
	return list
}

func gemmBatches(present gpus.Spec) (batches []batch) {
	for _, f := range families("gemm", present, allKinds...) {
		shapes := append(slices.Clone(awkward), manyTiles)
		if slices.Contains(coreKinds, f.kind) || slices.Contains(roundedKinds[:6], f.kind) {
			shapes = append(shapes, troublesome...)
		}
		batches = append(batches, f.batch(shapes...))
	}
	for _, f := range families("gemm", present, "format=fp4", "format=q8_0 act=q8_1", "format=fp8 act_quant=fp8 bias=true") {
		batches = append(batches, f.batch(oddRows, "m=40 n=1 k=96"))
	}
	// The longest sums that stay in the tensor cores, and longer ones.
	for _, f := range families("gemm", present, roundedKinds[0], roundedKinds[2], roundedKinds[4]) {
		for _, k := range []string{"k=16384", "k=32768", "k=65536", "k=140000"} {
			batches = append(batches, f.drawn(1, false, "m=40 n=136 "+k))
		}
	}
	for c, gpu := range cards(present)[1:] {
		for i, f := range families("gemm", gpu, allKinds...) {
			if i == 0 {
				batches = append(batches, f.batch(slices.Concat(awkward, troublesome, []string{oddRows})...))
			} else if gpu.Arch < 80 || i < len(coreKinds) || (i+c)%2 == 0 {
				// Later cards differ only in their limits, so they share out the kinds beyond the core.
				batches = append(batches, f.oneConfigBatch(i+c, awkward...))
			}
		}
	}
	return batches
}

func moeBatches(present gpus.Spec) (batches []batch) {
	shapes := []string{
		"m=17 n=200 k=2880", "m=1 n=256 k=128 experts=64", "m=150 n=330 k=352 routing=skewed",
		"m=7 n=72 k=96 mode=up", "m=33 n=136 k=1120 mode=down", "m=600 n=64 k=64 experts=128 top_k=8",
	}
	for i, f := range families("moe", present, slices.Concat(coreKinds, epilogueKinds, roundedKinds[6:10])...) {
		batches = append(batches, f.oneConfigBatch(i, shapes...))
	}
	// More tiles than SMs, more pairs than one block sorts, and as many experts as there may be.
	large := append(slices.Clone(shapes), "m=900 n=1040 k=352 experts=128 top_k=8 mode=up", "m=300 n=272 k=128 experts=1024 top_k=10")
	for _, f := range families("moe", present, append(slices.Clone(roundedKinds[:6]), "format=int4 group=32")...) {
		batches = append(batches, f.batch(large...))
	}
	batches = append(batches, family{kernel: "moe", kind: "format=fp4", gpu: present}.batch("m=3 n=1001 k=7392", "m=70 n=1001 k=160"))
	for c, gpu := range cards(present)[1:] {
		for i, f := range families("moe", gpu, "format=fp4", coreKinds[5], "format=q4_0 act=q8_1", roundedKinds[1], roundedKinds[2]) {
			batches = append(batches, f.oneConfigBatch(i+c, shapes...))
		}
	}
	return batches
}

func mlpBatches(present gpus.Spec) (batches []batch) {
	for _, f := range families("mlp", present, passes...) {
		batches = append(batches, f.batch("m=256 n=3072 k=768", "m=17 n=200 k=2884", "m=1 n=4 k=4"))
		// Sizes that no vector divides have a space of their own.
		batches = append(batches, f.drawn(2, false, "m=131 n=257 k=67"), f.drawn(1, false, "m=7 n=1026 k=38"))
	}
	for c, gpu := range cards(present)[1:] {
		batches = append(batches, family{kernel: "mlp", kind: passes[c%len(passes)], gpu: gpu}.oneConfigBatch(c, "m=130 n=200 k=292"))
	}
	return batches
}

// drawn is the default config and n random ones of one shape, if asked from all that are legal,
// however poor.
func (f family) drawn(n int, unpruned bool, shape string) batch {
	return batch{name: f.String() + "/" + strings.ReplaceAll(shape, " ", ","), problems: func(t *testing.T) []*selection.Problem {
		in := f.at(t, shape)
		from := in.Space
		if unpruned {
			from = in.LegalSpace
		}
		space, err := from(nil)
		check(t, err)
		return []*selection.Problem{withConfigs(in, append(selection.Sample(in, space, n, uint64(f.gpu.Arch)), in.Default)...)}
	}}
}

// The manifest and the kernel must agree on what is legal, and not only on what a search would try.
func unprunedBatches(present gpus.Spec) (batches []batch) {
	for c, gpu := range cards(present) {
		for i, f := range families("gemm", gpu, "format=fp4", coreKinds[1+2*c%9], roundedKinds[c]) {
			batches = append(batches, f.drawn(2, true, []string{"m=16 n=520 k=1184", "m=200 n=520 k=1184"}[min(i, 1)]))
		}
	}
	return append(batches, family{kernel: "moe", kind: "format=fp4", gpu: present}.drawn(3, true, "m=40 n=200 k=1184"),
		family{kernel: "mlp", kind: passes[0], gpu: present}.drawn(3, true, "m=300 n=200 k=100"))
}

func hugeBatches(present gpus.Spec) []batch {
	on := func(kernel, kind string) family { return family{kernel: kernel, kind: kind, gpu: present} }
	return []batch{
		on("gemm", "format=fp4").batch("m=1 n=140000 k=32768", "m=33000 n=66000 k=32", "m=66000 n=64 k=32768"),
		on("gemm", "format=q4_0 act=q8_1").oneConfigBatch(0, "m=1 n=140000 k=32768", "m=66000 n=64 k=32768"),
		on("gemm", roundedKinds[5]).oneConfigBatch(3, "m=66000 n=64 k=32768"),
		on("moe", "format=fp4").oneConfigBatch(0, "m=2 n=8192 k=16384 experts=40 top_k=20"),
		on("mlp", passes[0]).oneConfigBatch(0, "m=33000 n=66000 k=4"),
	}
}

func TestGPUGemm(t *testing.T)     { verifyAll(t, gemmBatches(needGPU(t)), 1) }
func TestGPUMoe(t *testing.T)      { verifyAll(t, moeBatches(needGPU(t)), 1) }
func TestGPUMlp(t *testing.T)      { verifyAll(t, mlpBatches(needGPU(t)), 1) }
func TestGPUUnpruned(t *testing.T) { verifyAll(t, unprunedBatches(needGPU(t)), 1) }

// Matrices of more than 2^31 elements overflow a 32-bit index.
func TestGPUHuge(t *testing.T) { verifyAll(t, hugeBatches(needGPU(t)), cardShares/2+1) }

func verifyAll(t *testing.T, batches []batch, shares int64) {
	for _, b := range batches {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			problems := b.problems(t)
			selection.Compile(t.Context(), runner.Backend{Pool: pool}, device.Arch, problems)
			reserve(t, shares)
			crashed := crashedCubins{}
			for _, p := range problems {
				crashed.verify(t, p)
			}
		})
	}
}

// crashedCubins marks the cubins that crashed or hung. That costs two new workers, so they are not
// launched again.
type crashedCubins map[string]bool

func cubinOf(config rules.Values) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(config.String()), func(pair string) bool {
		return strings.HasPrefix(pair, "split=") || strings.HasPrefix(pair, "schedule=")
	}), " ")
}

func (crashed crashedCubins) verify(t *testing.T, p *selection.Problem) {
	defer sharedRunner.Release(p.Instance)
	for _, config := range p.Configs() {
		if crashed[cubinOf(config)] {
			continue
		}
		readings, err := sharedRunner.Verify(t.Context(), p.Instance, []rules.Values{config}, twoLaunches)
		if errors.Is(err, runner.ErrMemory) {
			t.Skipf("%v: %v", p, err)
		}
		if err != nil {
			t.Errorf("%v: %v", p, err)
			return
		}
		if r := readings[0]; r.Failure != "" {
			t.Errorf("%v --config %q\n%s: %s", p, config, r.Failure, r.Detail)
			crashed[cubinOf(config)] = r.Failure != plan.FailWrong
		}
	}
}

// The GPU tests are only as good as their cases, which need no GPU to be looked over.
func TestCasesCoverEveryVariantAndSchedule(t *testing.T) {
	t.Parallel()
	h100 := known("h100")
	seen := map[string]bool{}
	batches := slices.Concat(gemmBatches(h100)[:2], moeBatches(h100)[:4], mlpBatches(h100), unprunedBatches(h100), hugeBatches(h100))
	for _, b := range batches {
		for _, p := range b.problems(t) {
			_, err := p.Instance.Setup()
			for _, config := range p.Configs() {
				_, planErr := p.Instance.Plan(config)
				err = errors.Join(err, planErr, p.Instance.Check(config))
				for name, v := range config {
					seen[p.Name+" "+name+"="+rules.Spell(v)] = true
				}
			}
			if err != nil {
				t.Errorf("%v: %v", p, err)
			}
		}
	}
	for _, name := range []string{"gemm", "moe"} {
		in := family{kernel: name, kind: "", gpu: h100}.at(t, awkward[0])
		for _, parameter := range []string{"variant", "schedule"} {
			for _, v := range choices(in, parameter) {
				if key := name + " " + parameter + "=" + rules.Spell(v); v != nil && !seen[key] {
					t.Errorf("no case has %s", key)
				}
			}
		}
	}
}
