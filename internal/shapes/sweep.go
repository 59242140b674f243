package shapes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

var countRule = rules.Dimension{Name: "count", Max: 1_000_000_000, MultipleOf: 1}

// jobKey is what makes two jobs the same.
type jobKey struct{ name, kernel, problem string }

func (j Job) key() jobKey {
	return jobKey{name: j.Name, kernel: j.Kernel.Name, problem: j.Problem.String()}
}

// jobs sweeps every shape. The same name and problem in two shapes is one job, with both counts.
func (r *reader) jobs() ([]Job, error) {
	if err := r.checkKeys(); err != nil {
		return nil, err
	}
	var jobs []Job
	indexes := map[jobKey]int{}
	room := MaxProblems
	for _, s := range r.shapes {
		swept, err := r.shapeJobs(s, room)
		if err != nil {
			return nil, err
		}
		room -= len(swept)
		counted := map[jobKey]bool{} // a value that one shape repeats counts once
		for _, job := range swept {
			key := job.key()
			i, seen := indexes[key]
			if !seen {
				indexes[key] = len(jobs)
				jobs = append(jobs, job)
			} else if !counted[key] {
				jobs[i].Count += job.Count
			}
			counted[key] = true
		}
	}
	return jobs, nil
}

// shapeJobs returns a job for each combination of a shape's values, of which there may be `room`.
func (r *reader) shapeJobs(s shape, room int) ([]Job, error) {
	count, err := r.count(s)
	if err != nil {
		return nil, err
	}
	only, err := r.restrictions(s)
	if err != nil {
		return nil, err
	}
	combinations, err := r.sweep(s, room)
	if err != nil {
		return nil, err
	}
	var jobs []Job
	for _, given := range combinations {
		problem, err := s.kernel.Rules.Problem(given)
		if err != nil {
			return nil, s.at.Errorf("%s (%s): %w", s.name, given, err)
		}
		jobs = append(jobs, Job{Name: s.name, Count: count, Kernel: s.kernel, Problem: problem, Only: only})
	}
	return jobs, nil
}

func (r *reader) count(s shape) (int64, error) {
	given := r.setting(s, "count")
	text, err := given.text("1")
	if err != nil {
		return 0, err
	}
	count, err := countRule.Check(scalar(text))
	if err := cmp.Or(input.CheckThousands(text), err); err != nil {
		return 0, given.at.Errorf("%w", err)
	}
	return count, nil
}

// sweep returns every combination of a shape's values. Attributes vary slowest, so that each
// format's sizes stay together.
func (r *reader) sweep(s shape, room int) ([]rules.Values, error) {
	kernel := s.kernel.Rules
	keys := kernel.Keys()
	dimensions, attributes := keys[:len(kernel.Dimensions)], keys[len(kernel.Dimensions):]
	combinations := []rules.Values{{}}
	for _, key := range slices.Concat(attributes, dimensions) {
		given := r.setting(s, key)
		if given == nil {
			continue
		}
		values, err := given.values(kernel)
		if err != nil {
			return nil, err
		}
		if len(combinations)*len(values) > room {
			return nil, tooMany(s.at)
		}
		combinations = combine(combinations, key, values)
	}
	for _, d := range kernel.Dimensions {
		if combinations[0][d.Name] == nil && d.Default == 0 {
			return nil, s.at.Errorf("the dimension %s is missing; give it in a shapes file or with --set %s=SIZE", d.Name, d.Name)
		}
	}
	return combinations, nil
}

// combine extends each combination with each value of one more key.
func combine(combinations []rules.Values, key string, values []any) []rules.Values {
	var extended []rules.Values
	for _, combination := range combinations {
		for _, v := range values {
			next := maps.Clone(combination)
			next[key] = v
			extended = append(extended, next)
		}
	}
	return extended
}

// restrictions returns the values that --set leaves to each tunable parameter it names, or nil.
func (r *reader) restrictions(s shape) (map[string][]any, error) {
	var only map[string][]any
	for _, p := range s.kernel.Rules.Parameters {
		given := r.sets.find(p.Name)
		if given == nil {
			continue
		}
		kept, err := r.restrict(s.kernel.Name, p, given)
		if err != nil {
			return nil, err
		}
		if only == nil {
			only = map[string][]any{}
		}
		only[p.Name] = kept
	}
	return only, nil
}

// restrict returns the parameter's values that a --set names. A range keeps those inside it; a value
// that is written out must exist in some kernel of the file.
func (r *reader) restrict(kernel string, p rules.Parameter, given *setting) ([]any, error) {
	items, err := given.items()
	if err != nil {
		return nil, err
	}
	refuse := func(it item) error {
		choices := input.Hint("", rules.Spellings(p.Values))
		return given.at.Errorf("%s of %s cannot be %s; %s", p.Name, kernel, rules.Spell(it.value), choices)
	}
	var kept []any
	for _, it := range items {
		i := rules.Match(p.Values, it.value)
		if i < 0 && !it.inRange && !r.someKernelTakes(p.Name, it.value) {
			return nil, refuse(it)
		}
		if i >= 0 && !slices.Contains(kept, p.Values[i]) {
			kept = append(kept, p.Values[i])
		}
	}
	if kept == nil {
		return nil, refuse(items[0])
	}
	return kept, nil
}

func (r *reader) someKernelTakes(parameter string, v any) bool {
	for _, k := range r.kernels {
		for _, p := range k.Rules.Parameters {
			if p.Name == parameter && rules.Match(p.Values, v) >= 0 {
				return true
			}
		}
	}
	return false
}
