package manifest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
	"github.com/tuna-autotuner/tuna/search"
)

// Space returns the configs worth trying: the legal ones that are not pruned. `only` restricts
// parameters to some of their values; if pruning would leave none of those, it is skipped.
func (in *Instance) Space(only map[string][]any) (*search.Space, error) {
	space, err := in.space(only, in.pruning())
	if err != nil {
		return nil, err
	}
	if space.Empty() {
		return in.LegalSpace(only)
	}
	return space, nil
}

// LegalSpace returns every legal config, pruned or not.
func (in *Instance) LegalSpace(only map[string][]any) (*search.Space, error) {
	return in.space(only, nil)
}

func (in *Instance) space(only map[string][]any, pruning []rules.Rule) (*search.Space, error) {
	r := in.Kernel.Rules
	params, whenRules := searchParams(r.Parameters, only)
	open := r.Scope(in.Problem, &in.GPU, nil)
	atDefault := r.Scope(in.Problem, &in.GPU, in.Default)
	var tests []*ruleTest
	for _, rule := range slices.Concat(r.Constraints, whenRules, pruning) {
		// The search takes a rule that cannot be evaluated to be false, so a mistake in one must show here.
		if _, err := atDefault.Holds(rule.Test); err != nil {
			place := cmp.Or(in.Kernel.places[rule.Test], yamlnode.Node{File: in.Kernel.Origin})
			return nil, place.Errorf("constraint %q: %w", rule.Name, err)
		}
		tests = append(tests, newRuleTest(rule.Name, open.Fold(rule.Test), params))
	}
	return newSpace(params, tests), nil
}

// searchParams returns each parameter's values, and a rule for each that has a `when`. The others
// need none: they meet their condition in rules.Conditions by taking their values from these lists.
func searchParams(parameters []rules.Parameter, only map[string][]any) (params []search.Param, whenRules []rules.Rule) {
	for _, p := range parameters {
		values := []any(p.Values)
		if allowed := only[p.Name]; allowed != nil {
			values = slices.DeleteFunc(slices.Clone(values), func(v any) bool { return expr.Index(allowed, v) < 0 })
		}
		if p.When != nil {
			whenRules = append(whenRules, p.Takes(values, nil))
			// Where it does not vary it has its first value, whatever it is restricted to.
			if fixed := p.Values[0]; expr.Index(values, fixed) < 0 {
				values = append([]any{fixed}, values...)
			}
		}
		params = append(params, search.Param{Name: p.Name, Values: values})
	}
	return params, whenRules
}

// pruning returns the kernel's prune rules. They spare the default, so that a search can always start from it.
func (in *Instance) pruning() []rules.Rule {
	atDefault := in.Kernel.Rules.Scope(in.Problem, &in.GPU, in.Default)
	var list []rules.Rule
	for _, rule := range in.Kernel.prune {
		test := rule.Test
		if kept, err := atDefault.Holds(test); !kept && err == nil {
			test = expr.Apply("or", isConfig(in.Default), test)
		}
		list = append(list, rules.Rule{Name: "pruned: " + rule.Name, Test: test})
	}
	return list
}

// isConfig is the condition that the parameters have just these values.
func isConfig(config rules.Values) *expr.Expr {
	all := expr.Const(true)
	for _, name := range slices.Sorted(maps.Keys(config)) {
		same := expr.Apply("==", expr.Name(name), expr.Const(config[name]))
		all = expr.Apply("and", same, all)
	}
	return all
}
