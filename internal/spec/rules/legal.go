package rules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Conditions is the one meaning of "legal": all that a config must meet. They are expressions, so
// that a search, a C header and a bundle can each test them in their own way.
func (r *Rules) Conditions() []Rule {
	conditions := slices.Clone(r.Constraints)
	for _, p := range r.Parameters {
		if len(p.Values) > 0 {
			conditions = append(conditions, p.Takes(p.Values, p.Default))
		}
	}
	return conditions
}

// Takes is the condition that a parameter has one of some values, or else its first where it does
// not vary. A default that is worked out need not be in the list, so it may be given too.
func (p Parameter) Takes(values []any, orDefault *expr.Expr) Rule {
	self := expr.Name(p.Name)
	test := expr.Apply("in", self, expr.Const(values))
	if orDefault != nil {
		if _, constant := orDefault.Value(); !constant {
			test = expr.Apply("or", test, expr.Apply("==", self, orDefault))
		}
	}
	if p.When == nil {
		return Rule{Name: p.Name + " is one of its values", Test: test}
	}
	fixed := expr.Apply("==", self, expr.Const(p.Values[0]))
	return Rule{Name: p.Name + " only varies when " + p.When.String(), Test: expr.Apply("if", p.When, test, fixed)}
}

// Check returns why a config is not legal for a problem on a card, or nil if it is.
func (r *Rules) Check(problem Values, gpu gpus.Spec, config Values) error {
	if err := r.checkNames(config); err != nil {
		return err
	}
	scope := r.Scope(problem, &gpu, config)
	for _, rule := range r.Conditions() {
		ok, err := scope.Holds(rule.Test)
		if err != nil {
			return fmt.Errorf("constraint %q: %w", rule.Name, err)
		}
		if !ok {
			return fmt.Errorf("it breaks the constraint %q", rule.Name)
		}
	}
	return nil
}

func (r *Rules) checkNames(config Values) error {
	names := r.ParameterNames()
	for _, name := range names {
		if config[name] == nil {
			return printable.Errorf("it has no value for %s", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if !slices.Contains(names, name) {
			return printable.Errorf("%s is not a parameter", name)
		}
	}
	return nil
}

// Legal completes a config as Complete does, and returns it if it then passes Check.
func (r *Rules) Legal(problem Values, gpu gpus.Spec, partial Values) (Values, error) {
	config, err := r.Complete(problem, gpu, partial)
	if err != nil {
		return nil, err
	}
	return config, r.Check(problem, gpu, config)
}
