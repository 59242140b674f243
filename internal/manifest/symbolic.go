package manifest

import (
	"fmt"
	"maps"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

// symbolic is a planner that can also leave the sizes open.
type symbolic struct {
	*planner
	open *expr.Scope // knows neither the dimensions nor sms
}

// symbolic takes nil for the default config, whichever that is at each size.
func (in *Instance) symbolic(config rules.Values) symbolic {
	r := in.Kernel.Rules
	attributes := r.Attributed(in.Problem)
	var s symbolic
	if config == nil {
		s = symbolic{planner: in.planner(in.Default), open: r.Completing(attributes, &in.GPU, nil)}
	} else {
		s = symbolic{planner: in.planner(config), open: r.Scope(attributes, &in.GPU, config)}
	}
	delete(s.open.Values, "sms") // one cubin serves every card of an architecture
	return s
}

// Program returns a config's workspaces and timed launches. For a nil config it returns what all
// configs share: the caller's buffers, the packed ones, and the launches that pack.
func (in *Instance) Program(config rules.Values) (*Program, error) {
	s := in.symbolic(in.upgraded(config))
	launches, buffers := s.parts(config)
	var legal []rules.Rule
	if config != nil {
		legal = s.kernel.Rules.Conditions()
	}
	for _, choice := range s.compiledChoices(launches, buffers) {
		legal = append(legal, s.unchanged(choice))
	}
	// The lists are empty and not nil, since JSON's null is no list.
	out := &Program{Legal: s.conditions(legal), Buffers: []ProgramBuffer{}, Launches: []ProgramLaunch{}}
	if config != nil {
		out.Cost = s.tree(formula{Expr: s.kernel.Rules.Cost}, nil)
	}
	for _, b := range buffers {
		when := s.tree(b.when, true)
		if when == false { // at every size
			continue
		}
		out.Buffers = append(out.Buffers, ProgramBuffer{
			Name:  b.name,
			Role:  b.role,
			Type:  s.elementType(b.elementType),
			When:  when,
			Shape: s.tree(b.shape, nil),
		})
	}
	for _, l := range launches {
		if s.holds(l.when) {
			next := s.programLaunch(l)
			next.Overlap = s.overlaps(l, len(out.Launches))
			out.Launches = append(out.Launches, next)
		}
	}
	return out, s.err
}

// Variant is the same for two sizes of a problem just when Program is. It costs far less.
func (in *Instance) Variant(config rules.Values) (string, error) {
	s := in.symbolic(in.upgraded(config))
	var values []any
	for _, choice := range s.compiledChoices(s.parts(config)) {
		values = append(values, s.value(choice.value))
	}
	return expr.Literal(values), s.err
}

// Requires returns what the kernel asks of the sizes.
func (in *Instance) Requires() ([]Condition, error) {
	s := in.symbolic(in.Default)
	conditions := s.conditions(s.kernel.Rules.Requires)
	return conditions, s.err
}

// WhenDefault returns the conditions under which the instance's default config is the default.
func (in *Instance) WhenDefault() ([]Condition, error) {
	s := in.symbolic(in.Default)
	var same []rules.Rule
	for _, p := range s.kernel.Rules.Parameters {
		same = append(same, rules.Rule{Name: p.Name, Test: expr.Apply("==", p.WhereItVaries(p.Default), expr.Name(p.Name))})
	}
	conditions := s.conditions(same)
	return conditions, s.err
}

// parts returns the launches and buffers of a config's program, or for nil of the shared one.
func (s symbolic) parts(config rules.Values) ([]launch, []buffer) {
	ofConfig := config != nil
	var buffers []buffer
	for _, b := range s.kernel.buffers {
		if b.role != plan.Reference && b.role.PerCall() == ofConfig {
			buffers = append(buffers, b)
		}
	}
	if ofConfig {
		return s.kernel.launches, buffers
	}
	return s.kernel.prepare, buffers
}

// compiledChoice is a formula whose value a program cannot change from one size to the next.
type compiledChoice struct {
	label string
	value formula
}

// compiledChoices lists which launches run, what they are compiled with, which buffers they take, and
// the buffers' types.
func (s symbolic) compiledChoices(launches []launch, buffers []buffer) []compiledChoice {
	var choices []compiledChoice
	add := func(label string, value formula) {
		choices = append(choices, compiledChoice{label: label, value: value})
	}
	for _, l := range launches {
		if !l.when.absent() {
			asBoolean := expr.Apply("not", expr.Apply("not", l.when.Expr))
			add("("+l.when.String()+")", formula{Expr: asBoolean, at: l.when.at})
		}
		if !s.holds(l.when) {
			continue
		}
		if !l.overlap.absent() {
			add("overlap", l.overlap)
		}
		if !l.overlapCalls.absent() {
			add("overlap_calls", l.overlapCalls)
		}
		for _, d := range s.kernel.macros(l.source) {
			add(d.macro, d.value)
		}
		for _, f := range l.template {
			add(f.String(), f)
		}
		for _, a := range l.args {
			for _, m := range a.asStructure().members {
				// A bundle holds an FP8 scalar as its bits, so that readers need not round to FP8.
				if m.value.scalarType == "" || m.value.scalarType.IsFP8() {
					add("an argument", m.value.value)
				}
			}
		}
	}
	for _, b := range buffers {
		add("the type of "+b.name, b.elementType)
	}
	return choices
}

// unchanged is the rule that a choice has the value that it has for the instance.
func (s symbolic) unchanged(choice compiledChoice) rules.Rule {
	v := s.value(choice.value)
	return rules.Rule{
		Name: fmt.Sprintf("it was compiled for %s = %s", choice.label, expr.Literal(v)),
		Test: expr.Apply("==", choice.value.Expr, expr.Const(v)),
	}
}

func (s symbolic) tree(f formula, fallback Tree) Tree {
	if f.absent() {
		return fallback
	}
	tree, err := s.open.Fold(f.Expr).Tree()
	if err != nil {
		s.fail(f, "%w", err)
	}
	return tree
}

// conditions leaves out the rules that hold at every size.
func (s symbolic) conditions(list []rules.Rule) []Condition {
	conditions := []Condition{}
	for _, rule := range list {
		test := s.open.Fold(rule.Test)
		if v, isConstant := test.Value(); isConstant && expr.Truth(v) {
			continue
		}
		tree, err := test.Tree()
		if err != nil && s.err == nil {
			s.err = fmt.Errorf("%s: %q: %w", s.kernel.Name, rule.Name, err)
		}
		conditions = append(conditions, Condition{Name: rule.Name, Test: tree})
	}
	return conditions
}

func (s symbolic) programLaunch(l launch) ProgramLaunch {
	out := ProgramLaunch{
		Name:      l.name,
		Grid:      s.tree(l.grid, nil),
		Block:     s.tree(l.block, nil),
		Cluster:   s.tree(l.cluster, 1),
		Shared:    s.tree(l.shared, 0),
		Args:      []ProgramArg{},
		Constants: maps.Clone(l.constants),
	}
	out.Unit, out.Entry = s.unit(l)
	for _, a := range l.args {
		out.Args = append(out.Args, s.programArg(a))
	}
	return out
}

func (s symbolic) programArg(a argument) ProgramArg {
	if a.structure != nil {
		arg := ProgramArg{Size: a.structure.size}
		for _, m := range a.structure.members {
			arg.Members = append(arg.Members, ProgramMember{Offset: m.offset, ProgramArg: s.programArg(m.value)})
		}
		return arg
	}
	if a.scalarType.IsFP8() {
		return ProgramArg{Type: "u8", Value: s.appendElement(nil, a.scalarType, s.number(a.value, 0), a.value)[0]}
	}
	if a.scalarType != "" {
		return ProgramArg{Type: a.scalarType, Value: s.tree(a.value, nil)}
	}
	arg := ProgramArg{Buffer: s.bufferName(a.value)}
	if a.mapType != "" {
		arg.Type = a.mapType
		arg.Shape = s.tree(a.shape, nil)
		arg.Strides = s.tree(a.strides, nil)
		arg.Box = s.tree(a.box, nil)
		arg.Swizzle = s.tree(a.swizzle, 0)
	}
	return arg
}
