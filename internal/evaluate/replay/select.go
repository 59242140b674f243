package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// OnGPU keeps the recordings made on the cards that a --gpu list names.
func OnGPU(recordings []*Recording, query string) ([]*Recording, error) {
	if query == "" || strings.EqualFold(query, "all") {
		return recordings, nil
	}
	kept := map[*Recording]bool{}
	for word := range strings.SplitSeq(query, ",") {
		found := gpus.Select(word, recordings, func(r *Recording) string { return r.GPU.Name })
		if len(found) == 0 {
			return nil, input.Errorf("no recording is of the GPU %q; there are some of %s", word, gpuNames(recordings))
		}
		for _, r := range found {
			kept[r] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(recordings), func(r *Recording) bool { return !kept[r] }), nil
}

func gpuNames(recordings []*Recording) string {
	var names []string
	for _, r := range recordings {
		names = append(names, r.GPU.Name)
	}
	return strings.Join(distinct(names), ", ")
}

// ForJobs returns the recordings of each job's problem, under that job's name, count and
// restrictions, and how many jobs have none.
func ForJobs(recordings []*Recording, jobs []shapes.Job) (found []*Recording, missing int) {
	type problemKey struct{ kernel, problem string }
	byProblem := map[problemKey][]*Recording{}
	for _, r := range recordings {
		key := problemKey{kernel: r.Kernel, problem: r.Problem.String()}
		byProblem[key] = append(byProblem[key], r)
	}
	for _, job := range jobs {
		matches := byProblem[problemKey{kernel: job.Kernel.Name, problem: job.Problem.String()}]
		if len(matches) == 0 {
			missing++
		}
		for _, r := range matches {
			renamed := *r
			renamed.Name = job.Name
			renamed.Count = job.Count
			renamed.Only = job.Only
			found = append(found, &renamed)
		}
	}
	return found, missing
}

// Set applies one --set. A parameter is restricted to its values. A key of the problem, or name or
// kernel, keeps the recordings that have one of them.
func Set(recordings []*Recording, text string) ([]*Recording, error) {
	set, err := shapes.ParseSet(text)
	if err != nil {
		return nil, err
	}
	var kept []*Recording
	for _, r := range recordings {
		matching := slices.DeleteFunc(slices.Clone(r.choices()[set.Name]), func(v any) bool { return !set.Matches(v) })
		if len(matching) > 0 {
			kept = append(kept, r.restricted(set.Name, matching))
		}
	}
	if len(kept) == 0 {
		return nil, input.Errorf("--set %s: %s", text, whyNoneMatch(recordings, set))
	}
	return kept, nil
}

// choices returns, for each name that --set can use, the values that the recording has.
func (r *Recording) choices() map[string][]any {
	keys := rules.Values{"name": r.Name, "kernel": r.Kernel}
	if r.instance != nil {
		maps.Copy(keys, r.instance.Kernel.Rules.Scope(r.Problem, nil, nil).Values) // with the attributes' defaults
	}
	maps.Copy(keys, r.Problem)

	choices := map[string][]any{}
	for name, v := range keys {
		choices[name] = []any{v}
	}
	for _, param := range r.whole.Params {
		choices[param.Name] = param.Values
	}
	return choices
}

// restricted returns the recording with a parameter held to some values. Any other name changes nothing.
func (r *Recording) restricted(name string, values []any) *Recording {
	for _, param := range r.whole.Params {
		if param.Name == name {
			narrowed := *r
			narrowed.Only = map[string][]any{}
			maps.Copy(narrowed.Only, r.Only)
			narrowed.Only[name] = values
			return &narrowed
		}
	}
	return r
}

func whyNoneMatch(recordings []*Recording, set shapes.Set) string {
	var names, values []string
	for _, r := range recordings {
		choices := r.choices()
		names = slices.AppendSeq(names, maps.Keys(choices))
		values = append(values, rules.Spellings(choices[set.Name])...)
	}
	if !slices.Contains(names, set.Name) {
		return fmt.Sprintf("no recording has %q; %s", set.Name, input.Hint(set.Name, distinct(names)))
	}
	return "no recording has that value; " + input.Hint(rules.Spell(set.Values()[0]), distinct(values))
}

// distinct returns one of each word, sorted.
func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }
