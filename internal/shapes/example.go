package shapes

import (
	"cmp"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

// typical holds a problem of each built-in kernel.
var typical = map[string]rules.Values{
	"gemm": {"m": int64(16), "n": int64(8192), "k": int64(8192)},
	"moe":  {"m": int64(16), "n": int64(28672), "k": int64(4096), "experts": int64(8), "top_k": int64(2)},
	"mlp":  {"m": int64(2048), "n": int64(3072), "k": int64(768)},
}

// Example returns one problem of a kernel, which need not be runnable. Dimensions that neither
// sets nor the kernel's defaults give take typical sizes, and are returned as assumed.
func Example(kernel string, sets []string) (job Job, assumed rules.Values, err error) {
	r, err := newReader(sets)
	if err != nil {
		return job, nil, err
	}
	if err := r.alone(&File{}, kernel); err != nil {
		return job, nil, err
	}
	k, at, assumed := r.shapes[0].kernel, yamlnode.Node{File: kernel}, rules.Values{}
	for _, d := range k.Rules.Dimensions {
		if d.Default == 0 && r.sets.find(d.Name) == nil {
			assumed[d.Name] = cmp.Or(typical[k.Name][d.Name], any(max(min(4096, d.Max)/d.MultipleOf, 1)*d.MultipleOf))
			text := rules.Spell(assumed[d.Name])
			r.defaults = append(r.defaults, setting{d.Name, at, at, &text})
		}
	}
	jobs, err := r.jobs()
	if err != nil {
		return job, nil, err
	} else if len(jobs) > 1 {
		return job, nil, input.Errorf("--set sweeps %d problems; give one value for each dimension and attribute", len(jobs))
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
