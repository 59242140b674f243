package stored

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// Filter selects from a store's problems. Its zero value selects them all.
type Filter struct {
	GPUs     []string // names, of which any may match
	SMs      int
	Kernel   string       // a name, or a manifest's path
	Sets     []string     // each as --set takes it, of a dimension or an attribute
	Jobs     []shapes.Job // nil for any problem
	Replayed *bool
}

// SelectsAll reports whether the filter has no condition.
func (f Filter) SelectsAll() bool {
	return f.GPUs == nil && f.SMs == 0 && f.Kernel == "" && f.Sets == nil && f.Jobs == nil && f.Replayed == nil
}

// apply returns the problems that pass every condition. A name that is in no problem is an error,
// since it is likelier to be a typing mistake than a wish for nothing.
func (f Filter) apply(all []paramstore.Problem) ([]paramstore.Problem, error) {
	cards, err := f.cardNames(all)
	if err != nil {
		return nil, err
	}
	if len(all) > 0 && !slices.ContainsFunc(all, f.matchesKernel) {
		names := distinct(all, func(p paramstore.Problem) string { return p.Key.Kernel })
		return nil, input.Errorf("the store has no kernel %q; %s", f.Kernel, input.Hint(f.Kernel, names))
	}
	var problems []paramstore.Problem
	for _, p := range all {
		onCard := slices.Contains(cards, p.Key.GPU) && (f.SMs == 0 || p.Key.SMs == f.SMs)
		ofKind := f.Replayed == nil || p.Key.Replayed == *f.Replayed
		if onCard && ofKind && f.matchesKernel(p) {
			problems = append(problems, p)
		}
	}
	for _, text := range f.Sets {
		problems, err = matchingSet(problems, text)
		if err != nil {
			return nil, err
		}
	}
	if f.Jobs != nil {
		problems = ofJobs(f.wantedByJobs(), problems)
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

// cardNames returns the store's names for the cards that the filter asks for.
func (f Filter) cardNames(all []paramstore.Problem) ([]string, error) {
	names := distinct(all, func(p paramstore.Problem) string { return p.Key.GPU })
	if len(f.GPUs) == 0 || len(names) == 0 {
		return names, nil
	}
	var selected []string
	for _, query := range f.GPUs {
		found := gpus.Select(query, names, func(name string) string { return name })
		if len(found) == 0 {
			return nil, input.Errorf("the store has nothing for the GPU %q; it has %s", query, strings.Join(names, ", "))
		}
		selected = append(selected, found...)
	}
	return selected, nil
}

func (f Filter) matchesKernel(p paramstore.Problem) bool {
	if f.Kernel == "" || strings.EqualFold(f.Kernel, p.Key.Kernel) {
		return true
	}
	path, err := filepath.Abs(f.Kernel)
	return err == nil && path == p.Origin
}

// matchingSet keeps the problems in which a key has one of the values of a --set.
func matchingSet(problems []paramstore.Problem, text string) ([]paramstore.Problem, error) {
	set, err := shapes.ParseSet(text)
	if err != nil {
		return nil, err
	}
	var kept []paramstore.Problem
	keys := rules.Values{}
	for _, p := range problems {
		values := WithDefaults(p)
		maps.Copy(keys, values)
		if value, has := values[set.Name]; has && set.Matches(value) {
			kept = append(kept, p)
		}
	}
	if _, known := keys[set.Name]; !known && len(problems) > 0 {
		hint := input.Hint(set.Name, slices.Sorted(maps.Keys(keys)))
		return nil, input.Errorf("--set %s: no problem has a dimension or attribute %q; %s", text, set.Name, hint)
	}
	_, isWhole := keys[set.Name].(int64)
	if err := set.CheckThousands(); isWhole && err != nil {
		return nil, input.Errorf("--set %s: %w", text, err)
	}
	if err := checkPossible(problems, set); err != nil {
		return nil, input.Errorf("--set %s: %w", text, err)
	}
	return kept, nil
}

// WithDefaults returns a problem's values with the attributes that its key leaves out.
func WithDefaults(p paramstore.Problem) rules.Values {
	if p.Rules == nil {
		return p.Values
	}
	return p.Rules.Scope(p.Values, nil, nil).Values
}

// checkPossible refuses a value that no kernel with that key could have, such as a mistyped format.
func checkPossible(problems []paramstore.Problem, set shapes.Set) error {
	var withKey []*rules.Rules
	for _, p := range problems {
		switch {
		case p.Rules == nil && p.Values[set.Name] != nil:
			return nil // a replay of an unknown kernel could have any value
		case p.Rules != nil && !slices.Contains(withKey, p.Rules) && slices.Contains(p.Rules.Keys(), set.Name):
			withKey = append(withKey, p.Rules)
		}
	}
	if len(withKey) == 0 {
		return nil
	}
	for _, value := range set.Required(withKey[0]) {
		if err := checkAnyTakes(withKey, set.Name, value); err != nil {
			return err
		}
	}
	return nil
}

func checkAnyTakes(kernels []*rules.Rules, name string, value any) error {
	var err error
	for _, r := range kernels {
		_, err = r.Value(name, value)
		if err == nil {
			break
		}
	}
	return err
}
