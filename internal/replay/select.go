package replay

import (
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/shapes"
)

// OnGPU keeps the recordings made on the cards that a --gpu list names.
func OnGPU(recordings []*Recording, query string) ([]*Recording, error) {
	if query == "" || strings.EqualFold(query, "all") {
		return recordings, nil
	}
	kept, names := map[*Recording]bool{}, map[string]bool{}
	for _, r := range recordings {
		names[r.GPU.Name] = true
	}
	for word := range strings.SplitSeq(query, ",") {
		found := gpus.Select(word, recordings, func(r *Recording) string { return r.GPU.Name })
		if len(found) == 0 {
			return nil, input.Errorf("no recording is of the GPU %q; there are some of %s", word, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
		}
		for _, r := range found {
			kept[r] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(recordings), func(r *Recording) bool { return !kept[r] }), nil
}

// ForJobs returns the recordings of each job's problem, under that job's name, count and
// restrictions, and how many jobs have none.
func ForJobs(recordings []*Recording, jobs []shapes.Job) (found []*Recording, missing int) {
	byProblem := map[[2]string][]*Recording{}
	for _, r := range recordings {
		key := [2]string{r.Kernel, r.Problem.String()}
		byProblem[key] = append(byProblem[key], r)
	}
	for _, job := range jobs {
		matches := byProblem[[2]string{job.Kernel.Name, job.Problem.String()}]
		if len(matches) == 0 {
			missing++
		}
		for _, r := range matches {
			renamed := *r
			renamed.Name, renamed.Count, renamed.Only = job.Name, job.Count, job.Only
			found = append(found, &renamed)
		}
	}
	return found, missing
}

// keys are what --set can select a recording by.
func (r *Recording) keys() rules.Values {
	keys := rules.Values{"name": r.Name, "kernel": r.Kernel}
	if r.instance != nil {
		maps.Copy(keys, r.instance.Kernel.Rules.Scope(r.Problem, nil, nil).Values) // with the attributes' defaults
	}
	maps.Copy(keys, r.Problem)
	return keys
}

// Set applies one NAME=V[,V...]. A parameter is restricted to those values. A key of the problem,
// or name or kernel, keeps the recordings that have one of them.
func Set(recordings []*Recording, set string) (kept []*Recording, err error) {
	name, list, _ := strings.Cut(set, "=")
	words := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	if name = strings.TrimSpace(name); name == "" || len(words) == 0 {
		return nil, input.Errorf("--set %s: expected NAME=VALUE[,VALUE...]", set)
	}
	names, seen := map[string]bool{}, []any{}
	for _, r := range recordings {
		var has, chosen []any
		for key, v := range r.keys() {
			if names[key] = true; key == name {
				has = []any{v}
			}
		}
		isParam := false
		for _, param := range r.whole.Params {
			if names[param.Name] = true; param.Name == name {
				has, isParam = param.Values, true
			}
		}
		for _, word := range words {
			if i := rules.Match(has, rules.Scalar(word)); i >= 0 {
				chosen = append(chosen, has[i])
			}
		}
		if seen = append(seen, has...); chosen == nil {
			continue
		}
		narrowed := *r
		if isParam {
			narrowed.Only = map[string][]any{}
			maps.Copy(narrowed.Only, r.Only)
			narrowed.Only[name] = chosen
		}
		kept = append(kept, &narrowed)
	}
	if !names[name] {
		return nil, input.Errorf("--set %s: no recording has %q; %s", set, name, input.Hint(name, slices.Sorted(maps.Keys(names))))
	} else if len(kept) == 0 {
		choices := slices.Compact(slices.Sorted(slices.Values(rules.Spellings(seen))))
		return nil, input.Errorf("--set %s: no recording has that value; %s", set, input.Hint(words[0], choices))
	}
	return kept, nil
}
