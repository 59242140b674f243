package bundle

import (
	"maps"
	"math"
	"math/rand/v2"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// probes are the sizes at which a family's programs are looked for. Macros and default configs are
// arbitrary functions of the sizes, so the values they take are found by trying sizes. A miss is safe:
// a program says for which sizes it was compiled.
type probes struct {
	tuned        []*manifest.Instance
	otherBatches []*manifest.Instance
	otherShapes  []*manifest.Instance
}

const shapeProbes = 400

// variants returns an instance for each program that the probes need. The tuned sizes always count;
// the other batches, and then the other shapes, only if that keeps the programs within the limit.
func (p probes) variants(configOf func(*manifest.Instance) rules.Values, limit int) []*manifest.Instance {
	seen := map[string]bool{}
	found := newVariants(p.tuned, configOf, seen)
	for _, list := range [][]*manifest.Instance{p.otherBatches, p.otherShapes} {
		more := newVariants(list, configOf, seen)
		if len(found)+len(more) > limit {
			break
		}
		found = append(found, more...)
	}
	return found
}

// newVariants returns the instances whose program is legal and not yet seen, and marks those as seen.
func newVariants(list []*manifest.Instance, configOf func(*manifest.Instance) rules.Values, seen map[string]bool) []*manifest.Instance {
	var found []*manifest.Instance
	for _, in := range list {
		config := configOf(in)
		key, err := variantKey(in, config)
		if err != nil || seen[key] {
			continue
		}
		if config == nil || in.Check(config) == nil {
			seen[key] = true
			found = append(found, in)
		}
	}
	return found
}

// variantKey is the same at all the sizes that one program serves.
func variantKey(in *manifest.Instance, config rules.Values) (string, error) {
	text, err := in.Variant(config)
	return config.String() + text, err
}

// withBatch returns the problem with its first dimension at some multiple of its least size.
func withBatch(in *manifest.Instance, multiple int64) rules.Values {
	problem := maps.Clone(in.Problem)
	if dimensions := in.Kernel.Rules.Dimensions; len(dimensions) > 0 {
		batch := dimensions[0]
		problem[batch.Name] = min(multiple, batch.Max/batch.MultipleOf) * batch.MultipleOf
	}
	return problem
}

// otherBatches returns the problem at every small batch size, and at each side of the larger round ones.
func otherBatches(in *manifest.Instance) []*manifest.Instance {
	var problems []rules.Values
	for size := range int64(16) {
		problems = append(problems, withBatch(in, size+1))
	}
	for size := int64(16); size <= 1<<20; size *= 2 {
		problems = append(problems, withBatch(in, size+1), withBatch(in, size*3/2), withBatch(in, size*2))
	}
	return bind(in, append(problems, withBatch(in, 0)))
}

// otherShapes returns the problem at sizes of every magnitude, round and ragged, always the same.
func otherShapes(in *manifest.Instance) []*manifest.Instance {
	random := rand.New(rand.NewPCG(1, 1))
	problems := make([]rules.Values, shapeProbes)
	for i := range problems {
		problems[i] = maps.Clone(in.Problem)
		for _, d := range in.Kernel.Rules.Dimensions {
			problems[i][d.Name] = randomSize(random, d, in.Problem[d.Name].(int64))
		}
	}
	return bind(in, problems)
}

// randomSize is uniform in log space. One in three is rounded up to a multiple of 64, as tiles are.
func randomSize(random *rand.Rand, d rules.Dimension, tuned int64) int64 {
	most := min(d.Max, max(1<<16, 4*tuned)) / d.MultipleOf
	multiple := int64(math.Pow(float64(most), random.Float64()))
	rounded := (multiple + 63) / 64 * 64
	if random.IntN(3) == 0 && rounded <= most {
		multiple = rounded
	}
	return multiple * d.MultipleOf
}

// bind drops the problems that the kernel does not take.
func bind(like *manifest.Instance, problems []rules.Values) []*manifest.Instance {
	var list []*manifest.Instance
	for _, problem := range problems {
		if in, err := like.Kernel.Bind(problem, like.GPU); err == nil {
			list = append(list, in)
		}
	}
	return list
}
