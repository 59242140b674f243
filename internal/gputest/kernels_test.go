package gputest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/lineup"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/internal/rules"
)

var (
	// Tails in every dimension, and a k that is shorter than any pipeline or that ends inside a group.
	awkward = []string{"m=17 n=200 k=2880", "m=16 n=256 k=128", "m=3 n=72 k=32", "m=150 n=330 k=1120"}
	// More tiles than SMs, so that a persistent block takes several.
	crowded = "m=300 n=30000 k=352"
	// Real layers that other kernels refused, or read beyond.
	troublesome = []string{"m=1 n=2880 k=2880", "m=7 n=2048 k=10944", "m=17 n=1024 k=7392"}
	oddRows     = "m=3 n=50257 k=768"
)

// batch is problems that share cubins. They are made when its test runs.
type batch struct {
	name     string
	problems func(*testing.T) []*lineup.Problem
}

func (f family) batch(shapes ...string) batch {
	return batch{f.String(), func(t *testing.T) []*lineup.Problem { return f.over(t, f.sample(t), shapes...) }}
}

// frugalBatch compiles only one of the family's configs.
func (f family) frugalBatch(turn int, shapes ...string) batch {
	return batch{f.String(), func(t *testing.T) []*lineup.Problem {
		configs := f.sample(t)
		return f.over(t, configs[turn%len(configs):][:1], shapes...)
	}}
}

// cards returns the card that is present, then those that it can stand in for.
func cards(present gpus.Spec) []gpus.Spec {
	list := []gpus.Spec{present}
	for _, name := range standIns {
		if lineup.CanStandIn(present, known(name)) == nil {
			list = append(list, known(name))
		}
	}
	return list
}

func gemmBatches(present gpus.Spec) (batches []batch) {
	for _, f := range families("gemm", present, allKinds...) {
		shapes := append(slices.Clone(awkward), crowded)
		if slices.Contains(coreKinds, f.kind) {
			shapes = append(shapes, troublesome...)
		}
		batches = append(batches, f.batch(shapes...))
	}
	for _, f := range families("gemm", present, "format=fp4", "format=q8_0 act=q8_1") {
		batches = append(batches, f.batch(oddRows, "m=40 n=1 k=96"))
	}
	for c, gpu := range cards(present)[1:] {
		for i, f := range families("gemm", gpu, allKinds...) {
			if i == 0 {
				batches = append(batches, f.batch(slices.Concat(awkward, troublesome, []string{oddRows})...))
			} else if gpu.Arch < 80 || i < len(coreKinds) || (i+c)%2 == 0 { // later cards differ only in their limits, and share out the rest
				batches = append(batches, f.frugalBatch(i+c, awkward...))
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
	for i, f := range families("moe", present, append(slices.Clone(coreKinds), "act=bf16 format=mxfp4", "format=int4 group=32")...) {
		batches = append(batches, f.frugalBatch(i, shapes...))
	}
	batches = append(batches, family{"moe", "format=fp4", present}.batch("m=3 n=1001 k=7392", "m=70 n=1001 k=160"))
	for c, gpu := range cards(present)[1:] {
		for i, f := range families("moe", gpu, "format=fp4", coreKinds[5], "format=q4_0 act=q8_1") {
			batches = append(batches, f.frugalBatch(i+c, shapes...))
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
		batches = append(batches, family{"mlp", passes[c%len(passes)], gpu}.frugalBatch(c, "m=130 n=200 k=292"))
	}
	return batches
}

// drawn is the default config and n random ones of one shape, if asked from all that are legal,
// however poor.
func (f family) drawn(n int, unpruned bool, shape string) batch {
	return batch{f.String() + "/" + strings.ReplaceAll(shape, " ", ","), func(t *testing.T) []*lineup.Problem {
		in := f.at(t, shape)
		from := in.Space
		if unpruned {
			from = in.LegalSpace
		}
		space, err := from(nil)
		ok(t, err)
		return []*lineup.Problem{entered(in, append(lineup.Sample(in, space, n, uint64(f.gpu.Arch)), in.Default)...)}
	}}
}

// The manifest and the kernel must agree on what is legal, and not only on what a search would try.
func unprunedBatches(present gpus.Spec) (batches []batch) {
	for c, gpu := range cards(present) {
		for i, f := range families("gemm", gpu, "format=fp4", coreKinds[1+2*c%9]) {
			batches = append(batches, f.drawn(2, true, []string{"m=16 n=520 k=1184", "m=200 n=520 k=1184"}[i]))
		}
	}
	return append(batches, family{"moe", "format=fp4", present}.drawn(3, true, "m=40 n=200 k=1184"),
		family{"mlp", passes[0], present}.drawn(3, true, "m=300 n=200 k=100"))
}

func hugeBatches(present gpus.Spec) []batch {
	return []batch{
		family{"gemm", "format=fp4", present}.batch("m=1 n=140000 k=32768", "m=33000 n=66000 k=32", "m=66000 n=64 k=32768"),
		family{"gemm", "format=q4_0 act=q8_1", present}.frugalBatch(0, "m=1 n=140000 k=32768", "m=66000 n=64 k=32768"),
		family{"moe", "format=fp4", present}.frugalBatch(0, "m=2 n=8192 k=16384 experts=40 top_k=20"),
		family{"mlp", passes[0], present}.frugalBatch(0, "m=33000 n=66000 k=4"),
	}
}

func TestGPUGemm(t *testing.T)     { verifyAll(t, gemmBatches(needGPU(t)), 1) }
func TestGPUMoe(t *testing.T)      { verifyAll(t, moeBatches(needGPU(t)), 1) }
func TestGPUMlp(t *testing.T)      { verifyAll(t, mlpBatches(needGPU(t)), 1) }
func TestGPUUnpruned(t *testing.T) { verifyAll(t, unprunedBatches(needGPU(t)), 1) }

// Matrices of more than 2^31 elements overflow a 32-bit index.
func TestGPUHuge(t *testing.T) { verifyAll(t, hugeBatches(needGPU(t)), seats/2+1) }

func verifyAll(t *testing.T, batches []batch, room int64) {
	for _, b := range batches {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			problems := b.problems(t)
			lineup.Compile(t.Context(), pool, device.Arch, problems)
			sit(t, room)
			faults := faults{}
			for _, p := range problems {
				faults.verify(t, p)
			}
		})
	}
}

// faults marks the cubins that crashed or hung. That costs two new workers, so they are not
// launched again.
type faults map[string]bool

func cubinOf(config rules.Values) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(config.String()), func(pair string) bool {
		return strings.HasPrefix(pair, "split=") || strings.HasPrefix(pair, "schedule=")
	}), " ")
}

func (f faults) verify(t *testing.T, p *lineup.Problem) {
	defer shared.Release(p.Instance)
	for _, config := range p.Configs() {
		if f[cubinOf(config)] {
			continue
		}
		readings, err := shared.Verify(t.Context(), p.Instance, []rules.Values{config})
		if errors.Is(err, rig.ErrMemory) {
			t.Skipf("%v: %v", p, err)
		} else if err != nil {
			t.Errorf("%v: %v", p, err)
			return
		}
		if r := readings[0]; r.Failure != "" {
			t.Errorf("%v --config %q\n%s: %s", p, config, r.Failure, r.Detail)
			f[cubinOf(config)] = r.Failure != plan.FailWrong
		}
	}
}

// The GPU tests are only as good as their cases, which need no GPU to be looked over.
func TestCasesCoverEveryVariantAndSchedule(t *testing.T) {
	t.Parallel()
	h100, seen := known("h100"), map[string]bool{}
	for _, b := range slices.Concat(gemmBatches(h100)[:2], moeBatches(h100)[:2], mlpBatches(h100), unprunedBatches(h100), hugeBatches(h100)) {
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
		in := family{name, "", h100}.at(t, awkward[0])
		for _, parameter := range []string{"variant", "schedule"} {
			for _, v := range choices(in, parameter) {
				if key := name + " " + parameter + "=" + rules.Spell(v); v != nil && !seen[key] {
					t.Errorf("no case has %s", key)
				}
			}
		}
	}
}
