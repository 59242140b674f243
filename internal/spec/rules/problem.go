package rules

import (
	"maps"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// defaultValue is what the attribute is where a problem leaves it out.
func (a Attribute) defaultValue() any {
	if a.Length > 0 {
		return []any{}
	}
	return a.Values[a.Default]
}

// Value checks what a user gave for a dimension or attribute, and returns its canonical form.
func (r *Rules) Value(name string, given any) (any, error) {
	for _, d := range r.Dimensions {
		if d.Name == name {
			return d.Check(given)
		}
	}
	for _, a := range r.Attributes {
		if a.Name == name {
			return a.check(given)
		}
	}
	return nil, input.Errorf("unknown key %q; %s", name, input.Hint(name, r.Keys()))
}

// Check returns the size that a user gave, if the dimension can have it.
func (d Dimension) Check(given any) (int64, error) {
	size, whole := expr.Whole(given)
	approximate, _ := expr.Float(given) // a size too large for int64 is still above the limit
	_, isBool := given.(bool)
	switch {
	case approximate > float64(d.Max):
		return 0, input.Errorf("%s is %.30s, above the limit of %d", d.Name, Spell(given), d.Max)
	case !whole || isBool:
		return 0, input.Errorf("%s must be a whole number, not %.30s", d.Name, Spell(given))
	case size < 1:
		return 0, input.Errorf("%s must be positive, not %d", d.Name, size)
	case size%d.MultipleOf != 0:
		return 0, input.Errorf("%s must be a multiple of %d, and %d is not", d.Name, d.MultipleOf, size)
	}
	return size, nil
}

func (a Attribute) check(given any) (any, error) {
	if a.Length > 0 {
		return a.checkList(given)
	}
	i := Match(a.Values, given)
	if i < 0 {
		return nil, input.Errorf("%s cannot be %.30s; %s", a.Name, Spell(given), input.Hint(Spell(given), Spellings(a.Values)))
	}
	return a.Values[i], nil
}

// checkList takes only numbers that fit in a float32, which is how kernels hold them.
func (a Attribute) checkList(given any) (any, error) {
	list, _ := given.([]any)
	var numbers []any
	for _, item := range list {
		if f, ok := expr.Float(item); ok && math.Abs(f) <= math.MaxFloat32 {
			numbers = append(numbers, f+0) // -0 and 0 must share a key
		}
	}
	if len(list) != a.Length || len(numbers) != a.Length {
		return nil, input.Errorf("%s must be a list of %d numbers", a.Name, a.Length)
	}
	return numbers, nil
}

// normalized returns the one value that stands for all those that mean the same in this problem.
func (a Attribute) normalized(problem *expr.Scope) (any, error) {
	if a.Normalize == nil {
		return problem.Values[a.Name], nil
	}
	return problem.Eval(a.Normalize)
}

// Canonical checks the values that are given, and returns the one form that keys are made of:
// attributes at their default are left out, unless they are shown.
func (r *Rules) Canonical(given Values) (Values, error) {
	problem := Values{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		v, err := r.Value(name, given[name])
		if err != nil {
			return nil, err
		}
		problem[name] = v
	}
	scope := r.Scope(problem, nil, nil)
	for _, a := range r.Attributes {
		v, err := a.normalized(scope)
		if err != nil {
			return nil, input.Errorf("normalising %s: %w", a.Name, err)
		}
		if a.Shown || !expr.Equal(v, a.defaultValue()) {
			problem[a.Name] = v
		} else {
			delete(problem, a.Name)
		}
	}
	return problem, nil
}

// Problem is Canonical for a whole problem, which must also be one that the kernel takes.
func (r *Rules) Problem(given Values) (Values, error) {
	problem, err := r.Canonical(given)
	if err != nil {
		return nil, err
	}
	for _, d := range r.Dimensions {
		if problem[d.Name] != nil {
			continue
		}
		if d.Default == 0 {
			return nil, input.Errorf("the dimension %s is missing", d.Name)
		}
		problem[d.Name] = d.Default
	}
	return problem, r.Supports(problem, nil)
}

// Distance is how far apart two problems' sizes are: the sum of their log ratios, given apart for
// the first dimension, which is the batch, and the rest, which are the weights' shape.
func (r *Rules) Distance(a, b Values) (batch, shape float64) {
	for i, d := range r.Dimensions {
		x, _ := expr.Float(a[d.Name])
		y, _ := expr.Float(b[d.Name])
		apart := math.Log(max(x, y, 1) / max(min(x, y), 1))
		if i == 0 {
			batch = apart
		} else {
			shape += apart
		}
	}
	return batch, shape
}
