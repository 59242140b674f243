package prior

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// freeParameters returns those that were seen to vary without a change of code, and never with one.
func freeParameters(problems []Tuned) []string {
	var free []string
	for _, parameter := range problems[0].Kernel.Rules.Parameters {
		same, other := 0, 0
		for _, p := range problems {
			best := p.Trials[0].Config
			for _, value := range parameter.Values {
				varied := maps.Clone(best)
				varied[parameter.Name] = value
				switch {
				case other > 0 || varied.String() == best.String() || p.Check(varied) != nil:
				case p.Code(varied) == p.Code(best):
					same++
				default:
					other++
				}
			}
		}
		if same > 0 && other == 0 {
			free = append(free, parameter.Name)
		}
	}
	return free
}

// shortList returns few configs, among which every problem has one that is nearly its best. That holds
// too for what older cards could have run, so that those get a list although none was measured.
func shortList(problems []Tuned, free []string) []rules.Values {
	configs := map[string]rules.Values{}
	var needs [][]string // each is met by any one of its configs
	for _, p := range problems {
		for _, card := range append(onePerArchitecture(), p.GPU) {
			var need []string
			for _, config := range nearlyBest(p, card) {
				code := maps.Clone(config)
				maps.DeleteFunc(code, func(name string, _ any) bool { return slices.Contains(free, name) })
				configs[code.String()] = code
				need = append(need, code.String())
			}
			if need != nil {
				needs = append(needs, slices.Compact(slices.Sorted(slices.Values(need))))
			}
		}
	}
	var list []rules.Values
	for len(needs) > 0 {
		pick := mostNeeded(needs)
		list = append(list, configs[pick])
		needs = slices.DeleteFunc(needs, func(need []string) bool { return slices.Contains(need, pick) })
	}
	return list
}

func onePerArchitecture() (cards []gpus.Spec) {
	for _, known := range gpus.Known {
		if !slices.ContainsFunc(cards, func(card gpus.Spec) bool { return card.Arch == known.Arch }) {
			cards = append(cards, known.Spec)
		}
	}
	return cards
}

// nearlyBest returns the fastest of a problem's trials that a card could run, and those within the noise of it.
func nearlyBest(p Tuned, card gpus.Spec) (configs []rules.Values) {
	const noise = 1.01
	r := p.Kernel.Rules
	if r.Supports(p.Problem, &card) != nil {
		return nil
	}
	bestUS := 0.0
	for _, t := range p.Trials {
		if configs != nil && t.TimeUS > noise*bestUS {
			break
		}
		if r.Check(p.Problem, card, t.Config) == nil {
			bestUS = cmp.Or(bestUS, t.TimeUS)
			configs = append(configs, t.Config)
		}
	}
	return configs
}

func mostNeeded(needs [][]string) string {
	counts := map[string]int{}
	for _, need := range needs {
		for _, config := range need {
			counts[config]++
		}
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return counts[a] - counts[b] })
}
