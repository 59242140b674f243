package report

import (
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// whole is all that the store has of one step of a model, whatever the report's filter chose.
// A layer's share is of this.
type whole struct {
	US        float64 `json:"us"`
	DefaultUS float64 `json:"defaultUs"`
	Tuned     int     `json:"tuned"` // layers with a winner
}

type problemInModel struct {
	key parammap.Key
	use paramstore.Use
}

// wholesOf returns the whole that each stored problem is part of, in each of its models.
func wholesOf(source Source, usesOf func(paramstore.Problem) []paramstore.Use) map[problemInModel]whole {
	type onCard struct {
		model paramstore.Model
		card  string
	}
	members := map[onCard][]member{}
	seen := map[parammap.Key]bool{}
	// The chosen problems come first, since theirs are the winners that the page shows.
	for _, p := range withRules(slices.Concat(source.Problems, source.All)) {
		if seen[p.Key] {
			continue
		}
		seen[p.Key] = true
		for _, use := range usesOf(p) {
			key := onCard{model: use.Model, card: cardLabel(p.Key)}
			members[key] = append(members[key], member{problem: &problem{stored: p}, use: use})
		}
	}
	wholes := map[problemInModel]whole{}
	for _, model := range members {
		for _, step := range rules.Totals(partsOf(model)) {
			sum := addUp(model, step.Members)
			for _, i := range step.Members {
				wholes[problemInModel{key: model[i].stored.Key, use: model[i].use}] = sum
			}
		}
	}
	return wholes
}

func addUp(members []member, places []int) (sum whole) {
	for _, i := range places {
		if w := members[i].stored.Winner; w != nil {
			count := float64(max(members[i].use.Count, 1))
			sum.US += count * w.TimeUS
			sum.DefaultUS += count * w.DefaultUS
			sum.Tuned++
		}
	}
	return sum
}

func partsOf(members []member) []rules.Part {
	var parts []rules.Part
	for _, m := range members {
		parts = append(parts, rules.Part{Name: m.use.Layer, Kernel: m.stored.Key.Kernel, Rules: m.stored.Rules, Problem: m.stored.Values})
	}
	return parts
}
