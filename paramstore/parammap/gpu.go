package parammap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// GPUs lists the kinds of card that the map has entries for.
func (m *Map) GPUs() []GPU {
	var cards []GPU
	// Measured entries come first, since a recording may lack its card's limits.
	for _, replayed := range []bool{false, true} {
		for i := range m.Entries {
			e := &m.Entries[i]
			if e.Replayed == replayed && !slices.ContainsFunc(cards, e.isFor) {
				cards = append(cards, e.Card())
			}
		}
	}
	return cards
}

// isFor goes by name alone for a replayed entry, since few recordings give an SM count.
func (e *Entry) isFor(gpu GPU) bool { return e.GPU == gpu.Name && (e.SMs == gpu.SMs || e.Replayed) }

// GPU finds a card by its short name or the driver's, in any letter case: among the map's cards,
// and then among those that tuna knows, or that have the chip of one. An empty name means the map's only card.
func (m *Map) GPU(name string) (GPU, error) {
	cards := m.GPUs()
	found := cards
	if name != "" {
		found = gpus.Select(name, cards, func(g GPU) string { return g.Name })
	}
	known, isKnown := gpus.Find(name)
	// Where a name fits several of the map's cards, it means the one that it means in tuna's table.
	usual := slices.IndexFunc(found, func(g GPU) bool { return g.Name == known.Name && g.SMs == known.SMs })
	switch {
	case len(found) == 1:
		return found[0], nil
	case usual >= 0:
		return found[usual], nil
	case len(found) > 1:
		return GPU{}, input.Errorf("say which GPU: %s", describe(found))
	case !isKnown:
		if relative, isRelated := gpus.Relative(name); isRelated {
			return relative, nil
		}
		hint := input.Hint(name, gpus.ShortNames())
		return GPU{}, input.Errorf("unknown GPU %q; %s; the map has %s", name, hint, describe(cards))
	}
	return known, nil
}

func describe(cards []GPU) string {
	if len(cards) == 0 {
		return "none"
	}
	var names []string
	for _, g := range cards {
		names = append(names, fmt.Sprintf("%s (%d SMs)", g.Name, g.SMs))
	}
	return strings.Join(names, ", ")
}
