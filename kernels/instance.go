package kernels

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
	"github.com/tuna-autotuner/tuna/search"
)

// Instance is one problem of a kernel on one kind of card.
type Instance struct {
	Kernel  *Kernel
	Problem rules.Values
	GPU     gpus.Spec
	Default rules.Values
}

// Bind returns the instance, or the reason why the card cannot run the problem.
func (k *Kernel) Bind(problem rules.Values, gpu gpus.Spec) (*Instance, error) {
	if err := k.Rules.Supports(problem, &gpu); err != nil {
		return nil, fmt.Errorf("not supported on %s (sm_%d): %w", gpu.Name, gpu.Arch, err)
	}
	config, err := k.Rules.Complete(problem, gpu, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", k.Origin, err)
	}
	in := &Instance{k, problem, gpu, config}
	if in.Check(config) == nil {
		return in, nil
	}
	// The default may be the reference, so one that breaks a constraint gives way to a neighbour.
	space, err := in.LegalSpace(nil)
	if err != nil {
		return nil, err
	}
	near, _ := space.Locate(config)
	rng := rand.New(rand.NewPCG(1, 1))
	if near = space.Repair(near, -1, rng); near == nil {
		near = space.Sample(rng)
	}
	if near != nil {
		in.Default = space.Config(near)
	}
	return in, nil
}

// Check returns the constraint that a config breaks, or nil.
func (in *Instance) Check(config rules.Values) error {
	return in.Kernel.Rules.Check(in.Problem, in.GPU, config)
}

// Space returns the configs worth trying: the legal ones that are not pruned. `only` restricts
// parameters to some of their values; if pruning would leave none of those, it is skipped.
func (in *Instance) Space(only map[string][]any) (*search.Space, error) {
	space, err := in.space(only, in.Kernel.prune)
	if err != nil {
		return nil, err
	}
	if !space.Empty() {
		return space, nil
	}
	return in.space(only, nil)
}

// LegalSpace returns every legal config, pruned or not.
func (in *Instance) LegalSpace(only map[string][]any) (*search.Space, error) {
	return in.space(only, nil)
}

func (in *Instance) space(only map[string][]any, prune []rules.Rule) (*search.Space, error) {
	r := in.Kernel.Rules
	scope := r.Scope(in.Problem, &in.GPU, nil)
	conditions := slices.Clone(r.Constraints)
	var params []search.Param
	for _, p := range r.Parameters {
		values := []any(p.Values)
		if only[p.Name] != nil {
			values = slices.DeleteFunc(slices.Clone(values), func(v any) bool { return expr.Index(only[p.Name], v) < 0 })
		}
		if p.When != nil {
			self, idle := expr.Name(p.Name), p.Values[0]
			held := expr.Apply("if", p.When, expr.Apply("in", self, expr.Const(values)), expr.Apply("==", self, expr.Const(idle)))
			conditions = append(conditions, rules.Rule{Name: p.Name + " only varies when " + p.When.String(), Test: held})
			if expr.Index(values, idle) < 0 {
				values = append([]any{idle}, values...)
			}
		}
		params = append(params, search.Param{Name: p.Name, Values: values})
	}
	// The default config is never pruned, so that the search can always start from it.
	isDefault := expr.Const(true)
	for _, name := range slices.Sorted(maps.Keys(in.Default)) {
		isDefault = expr.Apply("and", expr.Apply("==", expr.Name(name), expr.Const(in.Default[name])), isDefault)
	}
	atDefault := r.Scope(in.Problem, &in.GPU, in.Default)
	for _, rule := range prune {
		if kept, err := atDefault.Holds(rule.Test); !kept && err == nil {
			rule.Test = expr.Apply("or", isDefault, rule.Test)
		}
		conditions = append(conditions, rules.Rule{Name: "pruned: " + rule.Name, Test: rule.Test})
	}

	var compiled []search.Rule
	for _, rule := range conditions {
		if _, err := atDefault.Holds(rule.Test); err != nil {
			return nil, cmp.Or(in.Kernel.places[rule.Test], yamlnode.Node{File: in.Kernel.Origin}).Errorf("constraint %q: %w", rule.Name, err)
		}
		compiled = append(compiled, searchRule(rule.Name, scope.Fold(rule.Test), params))
	}
	return search.NewSpace(params, compiled), nil
}

// searchRule remembers a test's answers by the values it reads: a search asks the same question
// thousands of times.
func searchRule(name string, test *expr.Expr, params []search.Param) search.Rule {
	const remembered = 1 << 16
	rule, names, combinations := search.Rule{Name: name}, test.Names(), 1.0
	for i, p := range params {
		if slices.Contains(names, p.Name) {
			rule.Params, combinations = append(rule.Params, i), combinations*float64(len(p.Values))
		}
	}
	scope, answers := &expr.Scope{Values: map[string]any{}}, map[int]bool{}
	rule.Allows = func(p search.Point) bool {
		key := 0
		for _, i := range rule.Params {
			key = key*len(params[i].Values) + p[i]
		}
		ok, known := answers[key]
		if known {
			return ok
		}
		for _, i := range rule.Params {
			scope.Values[params[i].Name] = params[i].Values[p[i]]
		}
		if ok, _ = scope.Holds(test); len(answers) < remembered && combinations < 1<<62 {
			answers[key] = ok
		}
		return ok
	}
	return rule
}
