package prior

import (
	"cmp"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// Tuned is a problem with what was measured on it.
type Tuned struct {
	*manifest.Instance
	Trials []paramstore.Trial // none of which failed; at least one
}

// Learn returns the prior of the problems' kernels.
func Learn(problems []Tuned) *Prior {
	byKernel := map[string][]Tuned{}
	for _, p := range problems {
		p.Trials = slices.SortedStableFunc(slices.Values(p.Trials), func(a, b paramstore.Trial) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
		byKernel[p.Kernel.Name] = append(byKernel[p.Kernel.Name], p)
	}
	learnt := &Prior{Version: version, Kernels: map[string]*Kernel{}}
	for name, list := range byKernel {
		k := &Kernel{Problems: len(list), Free: freeParameters(list)}
		for _, p := range list {
			k.Trials += len(p.Trials)
		}
		k.Configs = shortList(list, k.Free)
		k.fit(list)
		learnt.Kernels[name] = k
	}
	return learnt
}

// fit grows the trees. A map's winners alone give none, since nothing was timed beside them.
func (k *Kernel) fit(problems []Tuned) {
	const (
		slowest = 1.0 // the logarithm of a ratio to the best, beyond which it does not matter how slow a config is
		focus   = 2.0 // how much more the fast configs count
	)
	features := featuresOf(problems[0].Kernel.Rules)
	var examples []example
	for i, p := range problems {
		if len(p.Trials) < 2 {
			continue
		}
		for _, t := range p.Trials {
			behind := min(math.Log(t.TimeUS/p.Trials[0].TimeUS), slowest)
			described := describe(features, p.Kernel.Rules.Scope(p.Problem, &p.GPU, t.Config))
			examples = append(examples, example{features: described, problem: i, target: behind, weight: math.Exp(-focus * behind)})
		}
	}
	if len(examples) > 0 {
		k.Trees = boost(examples, len(problems))
		k.keepUsed(features)
	}
}

// keepUsed keeps only the features that a tree asks about, since working them out is most of a prediction's cost.
func (k *Kernel) keepUsed(features []feature) {
	for _, t := range k.Trees {
		for i, n := range t {
			if n.Low == 0 {
				continue
			}
			if !slices.Contains(k.Features, features[n.Feature]) {
				k.Features = append(k.Features, features[n.Feature])
			}
			t[i].Feature = slices.Index(k.Features, features[n.Feature])
		}
	}
}
