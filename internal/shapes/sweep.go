package shapes

import (
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
)

var countRule = rules.Dimension{Name: "count", Max: 1_000_000_000, MultipleOf: 1}

// jobs sweeps every shape. The same name and problem in two shapes is one job, with both counts.
func (r *reader) jobs() ([]Job, error) {
	if err := r.checkKeys(); err != nil {
		return nil, err
	}
	var jobs []Job
	places, room := map[[3]string]int{}, MaxProblems
	for _, s := range r.shapes {
		count, err := r.count(s)
		if err != nil {
			return nil, err
		}
		only, err := r.only(s)
		if err != nil {
			return nil, err
		}
		points, err := r.sweep(s, room)
		if err != nil {
			return nil, err
		}
		room -= len(points)
		swept := map[[3]string]bool{}
		for _, given := range points {
			problem, err := s.kernel.Rules.Problem(given)
			if err != nil {
				return nil, s.at.Errorf("%s (%s): %w", s.name, given, err)
			}
			key := [3]string{s.name, s.kernel.Name, problem.String()}
			if i, seen := places[key]; !seen {
				places[key], jobs = len(jobs), append(jobs, Job{s.name, count, s.kernel, problem, only})
			} else if !swept[key] {
				jobs[i].Count += count
			}
			swept[key] = true
		}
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
	if err != nil {
		return 0, given.at.Errorf("%w", err)
	}
	return count, nil
}

// sweep returns every combination of a shape's values, of which there may be `room`. Attributes
// vary slowest, so that each format's sizes stay together.
func (r *reader) sweep(s shape, room int) ([]rules.Values, error) {
	kernel, points := s.kernel.Rules, []rules.Values{{}}
	keys, dimensions := kernel.Keys(), len(kernel.Dimensions)
	for _, key := range slices.Concat(keys[dimensions:], keys[:dimensions]) {
		given := r.setting(s, key)
		if given == nil {
			continue
		}
		values, err := given.values(kernel)
		if err != nil {
			return nil, err
		} else if len(points)*len(values) > room {
			return nil, tooMany(s.at)
		}
		var longer []rules.Values
		for _, point := range points {
			for _, v := range values {
				point[key] = v
				longer = append(longer, maps.Clone(point))
			}
		}
		points = longer
	}
	for _, d := range kernel.Dimensions {
		if points[0][d.Name] == nil && d.Default == 0 {
			return nil, s.at.Errorf("the dimension %s is missing; give it in a shapes file or with --set %s=SIZE", d.Name, d.Name)
		}
	}
	return points, nil
}

// values checks the values of a dimension or attribute.
func (s *setting) values(kernel *rules.Rules) ([]any, error) {
	items, err := s.items()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(kernel.Attributes, func(a rules.Attribute) bool { return a.Name == s.name && a.Length > 0 }) {
		var list []any
		for _, it := range items {
			list = append(list, it.value)
		}
		items = []item{{list, s.at}}
	}
	values := make([]any, len(items))
	for i, it := range items {
		if values[i], err = kernel.Value(s.name, it.value); err != nil {
			return nil, it.at.Errorf("%w", err)
		}
	}
	return values, nil
}

// only returns the values that --set leaves to each tunable parameter it names. A range keeps
// those inside it; a value that is spelt out must exist.
func (r *reader) only(s shape) (only map[string][]any, err error) {
	for _, p := range s.kernel.Rules.Parameters {
		given := r.sets.find(p.Name)
		if given == nil {
			continue
		}
		items, err := given.items()
		if err != nil {
			return nil, err
		}
		var kept []any
		stray := items[0].value
		for _, it := range items {
			if i := rules.Match(p.Values, it.value); i >= 0 && !slices.Contains(kept, p.Values[i]) {
				kept = append(kept, p.Values[i])
			} else if i < 0 && !rangePattern.MatchString(*given.typed) && !r.someKernelTakes(p.Name, it.value) {
				stray, kept = it.value, nil
				break
			}
		}
		if kept == nil {
			choices := input.Hint("", rules.Spellings(p.Values))
			return nil, given.at.Errorf("%s of %s cannot be %s; %s", p.Name, s.kernel.Name, rules.Spell(stray), choices)
		}
		if only == nil {
			only = map[string][]any{}
		}
		only[p.Name] = kept
	}
	return only, nil
}

func (r *reader) someKernelTakes(parameter string, v any) bool {
	for _, k := range r.kernels {
		if slices.ContainsFunc(k.Rules.Parameters, func(p rules.Parameter) bool { return p.Name == parameter && rules.Match(p.Values, v) >= 0 }) {
			return true
		}
	}
	return false
}
