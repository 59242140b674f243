// Package rules says which problems a kernel takes and which configs are legal for them. It is the
// part of a manifest that travels in a param map.
package rules

import (
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// GPUNames are the variables through which expressions see the card.
var GPUNames = []string{"arch", "sms", "max_shared"}

// Rules describes a kernel's problems and configs.
type Rules struct {
	Dimensions  []Dimension           `json:"dimensions"`
	Attributes  []Attribute           `json:"attributes,omitempty"`
	Parameters  []Parameter           `json:"parameters"`
	Let         map[string]*expr.Expr `json:"let,omitempty"`
	Requires    []Rule                `json:"requires,omitempty"`    // of the problem and the card
	Constraints []Rule                `json:"constraints,omitempty"` // of a config
	Cost        *expr.Expr            `json:"cost,omitempty"`        // what a config's time grows with, from one batch size to another
}

// Dimension is a positive size.
type Dimension struct {
	Name       string `json:"name"`
	Max        int64  `json:"max"`
	MultipleOf int64  `json:"multiple_of"`
	Default    int64  `json:"default,omitempty"` // 0 if the size must be given
}

// Attribute is one of Values or, with Length, a list of numbers.
type Attribute struct {
	Name      string     `json:"name"`
	Values    List       `json:"values,omitempty"`
	Default   int        `json:"default"` // an index into Values
	Length    int        `json:"length,omitempty"`
	Shown     bool       `json:"shown,omitempty"`     // part of a problem even at its default
	Normalize *expr.Expr `json:"normalize,omitempty"` // maps equivalent values to one
}

// Parameter is tunable. Where When is false it stays at its first value.
type Parameter struct {
	Name    string     `json:"name"`
	Values  List       `json:"values"`
	Default *expr.Expr `json:"default"`
	When    *expr.Expr `json:"when,omitempty"`
}

// WhereItVaries returns an expression that is value where When holds, and else the first of Values.
func (p Parameter) WhereItVaries(value *expr.Expr) *expr.Expr {
	if p.When == nil {
		return value
	}
	return expr.Apply("if", p.When, value, expr.Const(p.Values[0]))
}

// Rule is a named condition.
type Rule struct {
	Name string     `json:"name"`
	Test *expr.Expr `json:"test"`
}

// Keys lists the dimensions and attributes.
func (r *Rules) Keys() []string {
	var names []string
	for _, d := range r.Dimensions {
		names = append(names, d.Name)
	}
	for _, a := range r.Attributes {
		names = append(names, a.Name)
	}
	return names
}

// IsList reports whether a key is an attribute that holds a list of numbers.
func (r *Rules) IsList(name string) bool {
	return slices.ContainsFunc(r.Attributes, func(a Attribute) bool { return a.Name == name && a.Length > 0 })
}

// ParameterNames lists the tunable parameters.
func (r *Rules) ParameterNames() []string {
	var names []string
	for _, p := range r.Parameters {
		names = append(names, p.Name)
	}
	return names
}

// Scope is where a kernel's expressions are evaluated. Whatever is left out stays a free variable:
// the card if it is nil, and any dimension or parameter.
func (r *Rules) Scope(problem Values, gpu *gpus.Spec, config Values) *expr.Scope {
	values := Values{}
	for _, a := range r.Attributes {
		values[a.Name] = a.defaultValue()
	}
	if gpu != nil {
		values["arch"] = int64(gpu.Arch)
		values["sms"] = int64(gpu.SMs)
		values["max_shared"] = int64(gpu.MaxShared)
	}
	maps.Copy(values, problem)
	maps.Copy(values, config)
	return &expr.Scope{Values: values, Definitions: r.Let}
}

// Completing is a Scope in which each parameter is defined: as `partial` gives it, else by its default.
func (r *Rules) Completing(problem Values, gpu *gpus.Spec, partial Values) *expr.Scope {
	scope := r.Scope(problem, gpu, nil)
	scope.Definitions = map[string]*expr.Expr{}
	maps.Copy(scope.Definitions, r.Let)
	for _, p := range r.Parameters {
		value := p.Default
		if given, ok := partial[p.Name]; ok {
			value = expr.Const(given)
		}
		scope.Definitions[p.Name] = p.WhereItVaries(value)
	}
	return scope
}

// Complete fills in the parameters that a config leaves out with their defaults, and drops names
// that are not parameters. The default config is Complete of nothing.
func (r *Rules) Complete(problem Values, gpu gpus.Spec, partial Values) (Values, error) {
	scope := r.Completing(problem, &gpu, partial)
	config := Values{}
	for _, p := range r.Parameters {
		v, err := scope.Eval(expr.Name(p.Name))
		if err != nil {
			return nil, input.Errorf("the default of %s: %w", p.Name, err)
		}
		if i := expr.Index(p.Values, v); i >= 0 {
			v = p.Values[i] // so that 8.0 and 8 are one config
		}
		config[p.Name] = v
	}
	return config, nil
}

// Supports returns the reason why a problem cannot run on a card, or nil. With no card it checks
// what is true of every card.
func (r *Rules) Supports(problem Values, gpu *gpus.Spec) error {
	scope := r.Scope(problem, gpu, nil)
	for _, rule := range r.Requires {
		if gpu == nil && len(scope.Fold(rule.Test).Names()) > 0 {
			continue
		}
		ok, err := scope.Holds(rule.Test)
		if err != nil {
			return input.Errorf("requirement %q: %w", rule.Name, err)
		}
		if !ok {
			return input.Errorf("%s", rule.Name)
		}
	}
	return nil
}

// Attributed returns a problem without its dimensions.
func (r *Rules) Attributed(problem Values) Values {
	rest := maps.Clone(problem)
	for _, d := range r.Dimensions {
		delete(rest, d.Name)
	}
	return rest
}
