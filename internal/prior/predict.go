package prior

import (
	"cmp"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/search"
)

const (
	rankedCount   = 12 // after this many, a search that learns from them does better
	unrankedCount = 48
	ampleCount    = 24 // with fewer to choose from, the ranking has to take poor configs too
	perCubin      = 3  // the model errs alike on configs that differ only in their launch
)

type candidate struct {
	config rules.Values
	cubin  int // the same for configs that share one
	score  float64
}

// Predict returns the configs of a space that are likeliest to win, the best first.
func (k *Kernel) Predict(in *manifest.Instance, space *search.Space) []rules.Values {
	candidates := k.candidates(in, space)
	count := rankedCount
	if len(k.Trees) == 0 { // each problem then tries others, so that a later prior can learn of them all
		count = unrankedCount
		seed := fnv.New64()
		_, _ = seed.Write([]byte(in.Problem.String()))
		rng := rand.New(rand.NewPCG(seed.Sum64(), 0))
		rng.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	}
	for i, c := range candidates {
		candidates[i].score = k.Score(in, c.config)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.score, b.score) })
	var best []rules.Values
	taken := map[int]int{}
	for _, c := range candidates {
		if taken[c.cubin] < perCubin && len(best) < count {
			taken[c.cubin]++
			best = append(best, c.config)
		}
	}
	return best
}

// Score is lower for a config that the model expects to be faster.
func (k *Kernel) Score(in *manifest.Instance, config rules.Values) (score float64) {
	features := describe(k.Features, in.Kernel.Rules.Scope(in.Problem, &in.GPU, config))
	for _, t := range k.Trees {
		score += t.value(features)
	}
	return score
}

// candidates returns each listed config with every legal value of the free parameters. Where few of them
// can run, as on a card with less shared memory, it adds the nearest that can.
func (k *Kernel) candidates(in *manifest.Instance, space *search.Space) []candidate {
	var listed, fitted []search.Point
	rng := rand.New(rand.NewPCG(1, 1))
	for _, values := range k.Configs {
		config := maps.Clone(in.Default) // for the parameters that the manifest has gained since
		maps.Copy(config, values)
		point, _ := space.Locate(config)
		listed = append(listed, point)
	}
	if all := k.expand(listed, space); len(all) >= ampleCount {
		return all
	}
	for _, point := range listed {
		if legal := space.Repair(point, -1, rng); legal != nil {
			fitted = append(fitted, legal)
		}
	}
	return k.expand(slices.Concat(listed, fitted), space)
}

func (k *Kernel) expand(starts []search.Point, space *search.Space) (all []candidate) {
	seen := map[string]bool{}
	for cubin, start := range starts {
		for _, point := range k.launchesOf(start, space) {
			if space.Legal(point) && !seen[point.Key()] {
				seen[point.Key()] = true
				all = append(all, candidate{config: space.Config(point), cubin: cubin})
			}
		}
	}
	return all
}

func (k *Kernel) launchesOf(start search.Point, space *search.Space) []search.Point {
	const most = 256
	points := []search.Point{start}
	for i, param := range space.Params {
		if !slices.Contains(k.Free, param.Name) || len(points)*len(param.Values) > most {
			continue
		}
		var varied []search.Point
		for _, point := range points {
			for value := range param.Values {
				varied = append(varied, slices.Clone(point))
				varied[len(varied)-1][i] = value
			}
		}
		points = varied
	}
	return points
}
