package bundle

import (
	"maps"
	"math"
	"math/rand/v2"

	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

// Macros and default configs are arbitrary functions of the sizes, so the values they take are
// found by trying sizes. A miss is safe: a program says for which sizes it was compiled.

const shapeProbes = 400

// variants returns an instance for each program that the given ones need. The first list always
// counts; each later one only if that keeps the programs within the limit.
func variants(config func(*kernels.Instance) rules.Values, limit int, lists ...[]*kernels.Instance) []*kernels.Instance {
	var found []*kernels.Instance
	seen := map[string]bool{}
	for i, list := range lists {
		before := len(found)
		for _, in := range list {
			c := config(in)
			if key, err := variant(in, c); err == nil && !seen[key] && (c == nil || in.Check(c) == nil) {
				seen[key], found = true, append(found, in)
			}
		}
		if i > 0 && len(found) > limit {
			return found[:before]
		}
	}
	return found
}

func variant(in *kernels.Instance, config rules.Values) (string, error) {
	text, err := in.Variant(config)
	return config.String() + text, err
}

// withBatch returns the problem with another size for its first dimension.
func withBatch(in *kernels.Instance, size int64) rules.Values {
	problem := maps.Clone(in.Problem)
	if dimensions := in.Kernel.Rules.Dimensions; len(dimensions) > 0 {
		problem[dimensions[0].Name] = min(size, dimensions[0].Max/dimensions[0].MultipleOf) * dimensions[0].MultipleOf
	}
	return problem
}

// otherBatches returns the problem at every small batch size, and at each side of the larger round ones.
func otherBatches(in *kernels.Instance) []*kernels.Instance {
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
func otherShapes(in *kernels.Instance) []*kernels.Instance {
	random := rand.New(rand.NewPCG(1, 1))
	problems := make([]rules.Values, shapeProbes)
	for i := range problems {
		problems[i] = maps.Clone(in.Problem)
		for _, d := range in.Kernel.Rules.Dimensions {
			most := min(d.Max, max(1<<16, 4*in.Problem[d.Name].(int64))) / d.MultipleOf
			size := int64(math.Pow(float64(most), random.Float64()))
			if round := (size + 63) / 64 * 64; random.IntN(3) == 0 && round <= most {
				size = round
			}
			problems[i][d.Name] = size * d.MultipleOf
		}
	}
	return bind(in, problems)
}

// bind drops the problems that the kernel does not take.
func bind(like *kernels.Instance, problems []rules.Values) []*kernels.Instance {
	var list []*kernels.Instance
	for _, problem := range problems {
		if in, err := like.Kernel.Bind(problem, like.GPU); err == nil {
			list = append(list, in)
		}
	}
	return list
}
