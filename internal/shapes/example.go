package shapes

import (
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// typical holds a problem of each built-in kernel.
var typical = map[string]rules.Values{
	"gemm": {"m": int64(16), "n": int64(8192), "k": int64(8192)},
	"moe":  {"m": int64(16), "n": int64(28672), "k": int64(4096), "experts": int64(8), "top_k": int64(2)},
	"mlp":  {"m": int64(2048), "n": int64(3072), "k": int64(768)},
}

// typicalSize is a built-in kernel's usual size, or else the legal one that is nearest below 4096.
func typicalSize(kernel string, d rules.Dimension) any {
	if size, ok := typical[kernel][d.Name]; ok {
		return size
	}
	multiples := min(4096, d.Max) / d.MultipleOf
	return max(multiples, 1) * d.MultipleOf
}

// Example returns one problem of a kernel, which need not be runnable. Dimensions that neither
// sets nor the kernel's defaults give take typical sizes, and are returned as assumed.
func Example(kernel string, sets []string) (job Job, assumed rules.Values, err error) {
	r, err := newReader(sets)
	if err != nil {
		return Job{}, nil, err
	}
	if err := r.openKernel(&File{}, kernel); err != nil {
		return Job{}, nil, err
	}
	k := r.shapes[0].kernel
	assumed = rules.Values{}
	for _, d := range k.Rules.Dimensions {
		if d.Default == 0 && r.sets.find(d.Name) == nil {
			assumed[d.Name] = typicalSize(k.Name, d)
			r.defaults = append(r.defaults, typedSetting(d.Name, rules.Spell(assumed[d.Name]), kernel))
		}
	}
	jobs, err := r.jobs()
	if err != nil {
		return Job{}, nil, err
	}
	if len(jobs) > 1 {
		return Job{}, nil, input.Errorf("--set sweeps %d problems; give one value for each dimension and attribute", len(jobs))
	}
	return jobs[0], assumed, nil
}

// Starter returns a shapes file with a typical problem of a built-in kernel, whose copy is at manifest.
func Starter(kernel, manifest string) []byte {
	text := "kernel: " + manifest + "\nshapes:\n  - {name: example"
	for _, name := range []string{"m", "n", "k", "experts", "top_k"} {
		if size := typical[kernel][name]; size != nil {
			text += ", " + name + ": " + rules.Spell(size)
		}
	}
	return []byte(text + "}\n")
}
