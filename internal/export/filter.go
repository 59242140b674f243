package export

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Filter selects from a store's problems. Its zero value selects them all.
type Filter struct {
	GPUs     []string // names, of which any may match
	SMs      int
	Kernel   string       // a name, or a manifest's path
	Sets     []string     // NAME=V[,V...] of a dimension or an attribute
	Jobs     []shapes.Job // nil for any problem
	Replayed *bool
}

// Apply returns the problems that f selects. With Jobs they are in the jobs' order for each card and
// bear their names, and a job that the store lacks appears as a problem with no trials: on each card
// that has another of the jobs, or else once, with no card.
func (f Filter) Apply(all []paramstore.Problem) ([]paramstore.Problem, error) {
	cards, err := f.cards(all)
	if err != nil {
		return nil, err
	}
	if f.Kernel != "" && len(all) > 0 && !slices.ContainsFunc(all, f.hasKernel) {
		names := distinct(all, func(p paramstore.Problem) string { return p.Key.Kernel })
		return nil, input.Errorf("the store has no kernel %q; %s", f.Kernel, input.Hint(f.Kernel, names))
	}
	problems := slices.DeleteFunc(slices.Clone(all), func(p paramstore.Problem) bool {
		return !slices.Contains(cards, p.Key.GPU) || f.SMs != 0 && p.Key.SMs != f.SMs || !f.hasKernel(p) || f.Replayed != nil && p.Key.Replayed != *f.Replayed
	})
	for _, set := range f.Sets {
		if problems, err = having(problems, set); err != nil {
			return nil, err
		}
	}
	if f.Jobs != nil {
		problems = f.ofJobs(problems)
	}
	return problems, nil
}

func distinct(problems []paramstore.Problem, name func(paramstore.Problem) string) []string {
	names := map[string]bool{}
	for _, p := range problems {
		names[name(p)] = true
	}
	return slices.Sorted(maps.Keys(names))
}

func (f Filter) cards(all []paramstore.Problem) (selected []string, err error) {
	names := distinct(all, func(p paramstore.Problem) string { return p.Key.GPU })
	if len(f.GPUs) == 0 || len(names) == 0 {
		return names, nil
	}
	for _, query := range f.GPUs {
		found := gpus.Select(query, names, func(name string) string { return name })
		if len(found) == 0 {
			return nil, input.Errorf("the store has nothing for the GPU %q; it has %s", query, strings.Join(names, ", "))
		}
		selected = append(selected, found...)
	}
	return selected, nil
}

func (f Filter) hasKernel(p paramstore.Problem) bool {
	if f.Kernel == "" || strings.EqualFold(f.Kernel, p.Key.Kernel) {
		return true
	}
	path, _ := filepath.Abs(f.Kernel)
	return path == p.Origin
}

// having keeps the problems in which a key has one of the values of NAME=V[,V...].
func having(problems []paramstore.Problem, set string) ([]paramstore.Problem, error) {
	name, list, _ := strings.Cut(set, "=")
	if name, list = strings.TrimSpace(name), strings.TrimSpace(list); name == "" || list == "" {
		return nil, input.Errorf("--set %s: expected NAME=V[,V...]", set)
	}
	wanted := []any{rules.Scalar(list)}
	if list[0] != '[' && list[0] != '"' {
		wanted = rules.Scalar("[" + list + "]").([]any)
	}
	var kept []paramstore.Problem
	keys := map[string]any{}
	for _, p := range problems {
		values := p.Values
		if p.Rules != nil {
			values = p.Rules.Scope(values, nil, nil).Values // with the attributes that are at their defaults
		}
		maps.Copy(keys, values)
		if v, ok := values[name]; ok && slices.ContainsFunc(wanted, func(w any) bool { return rules.Match([]any{v}, w) == 0 }) {
			kept = append(kept, p)
		}
	}
	if _, ok := keys[name]; !ok && len(problems) > 0 {
		return nil, input.Errorf("--set %s: no problem has a dimension or attribute %q; %s", set, name, input.Hint(name, slices.Sorted(maps.Keys(keys))))
	}
	return kept, checkValues(problems, set, name, wanted)
}

// checkValues refuses a value that no kernel with that key could have, such as a mistyped format.
func checkValues(problems []paramstore.Problem, set, name string, wanted []any) error {
	for _, w := range wanted {
		var refusal error
		takes := func(p paramstore.Problem) bool {
			if p.Rules == nil || !slices.Contains(p.Rules.Keys(), name) {
				return p.Values[name] != nil
			}
			_, refusal = p.Rules.Value(name, w)
			return refusal == nil
		}
		if !slices.ContainsFunc(problems, takes) && refusal != nil {
			return input.Errorf("--set %s: %w", set, refusal)
		}
	}
	return nil
}

func (f Filter) ofJobs(problems []paramstore.Problem) (rows []paramstore.Problem) {
	type task struct{ kernel, problem string }
	var order []task
	blanks := map[task]paramstore.Problem{}
	for _, job := range f.Jobs {
		t := task{job.Kernel.Name, job.Problem.String()}
		blank := paramstore.Problem{Key: parammap.Key{Kernel: t.kernel, Problem: t.problem}, Values: job.Problem, Name: job.Name, Origin: job.Kernel.Origin}
		if first, seen := blanks[t]; seen {
			blank = first
		} else if !f.hasKernel(blank) {
			continue
		} else {
			order = append(order, t)
		}
		blank.Count += job.Count
		blanks[t] = blank
	}
	var cards []parammap.Key // each with no kernel or problem
	stored := map[parammap.Key]paramstore.Problem{}
	for _, p := range problems {
		card := parammap.Key{GPU: p.Key.GPU, SMs: p.Key.SMs, Replayed: p.Key.Replayed}
		if _, ok := blanks[task{p.Key.Kernel, p.Key.Problem}]; ok && !slices.Contains(cards, card) {
			cards = append(cards, card)
		}
		stored[p.Key] = p
	}
	if len(cards) == 0 {
		cards = []parammap.Key{{}}
	}
	for _, key := range cards {
		for _, t := range order {
			key.Kernel, key.Problem = t.kernel, t.problem
			p, ok := stored[key]
			if !ok && key.Replayed && slices.ContainsFunc(cards, func(card parammap.Key) bool { return !card.Replayed }) {
				continue // beside a real tune, nobody is waiting for a replay to cover the model
			} else if !ok {
				p = blanks[t]
			}
			p.Key, p.Name, p.Count = key, blanks[t].Name, blanks[t].Count
			rows = append(rows, p)
		}
	}
	return rows
}
