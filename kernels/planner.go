package kernels

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
)

// planner evaluates a manifest's formulas for one config. Like the loader, it keeps the first error.
type planner struct {
	k     *Kernel
	scope *expr.Scope
	err   error
}

func (in *Instance) planner(config rules.Values) *planner {
	return &planner{k: in.Kernel, scope: in.Kernel.Rules.Scope(in.Problem, &in.GPU, config), err: in.Kernel.unusable}
}

// Plan returns the timed launches of a config.
func (in *Instance) Plan(config rules.Values) (*plan.Plan, error) {
	p := in.planner(config)
	if p.err != nil {
		return nil, p.err
	}
	call := p.call()
	return &call, p.err
}

// Setup returns what all configs share. Untimed launches are compiled with the default config,
// which is also the reference if the manifest has no other.
func (in *Instance) Setup() (*plan.Setup, error) {
	p, k := in.planner(in.Default), in.Kernel
	if p.err != nil {
		return nil, p.err
	}
	s := &plan.Setup{
		Key:  fmt.Sprint(k.Name, k.Hash, in.GPU.Arch, in.Problem),
		Draw: plan.Plan{Launches: p.launches(k.draw)}, Prepare: plan.Plan{Launches: p.launches(k.prepare)},
		Reference: plan.Plan{Launches: p.launches(k.reference)},
		Tolerance: p.number(k.tolerance, 1e-5), Flops: p.number(k.flops, 0), BytesIn: k.bytesIn,
	}
	for _, b := range k.buffers {
		if b.role.PerCall() || !p.holds(b.when) {
			continue
		}
		made := p.buffer(b)
		s.Buffers = append(s.Buffers, made)
		if b.role.Checked() && b.expect == "" && len(k.reference) == 0 {
			s.Reference = p.call()
		}
		if b.role.Checked() || b.role == plan.Input || b.cold {
			s.Bytes += float64(made.Bytes())
		}
	}
	if s.Bytes = p.number(k.bytes, s.Bytes); s.Tolerance < 0 {
		p.fail(k.tolerance, "a tolerance cannot be negative")
	}
	if c := k.cublas; c != nil {
		s.Cublas = &plan.Gemm{
			Type: p.elementType(c["type"]), M: p.whole(c["m"], 0), N: p.whole(c["n"], 0), K: p.whole(c["k"], 0),
			TransposeA: p.whole(c["transpose_a"], 0) != 0, TransposeB: p.whole(c["transpose_b"], 0) != 0,
		}
	}
	return s, p.err
}

func (p *planner) fail(f formula, format string, args ...any) {
	if p.err == nil {
		p.err = f.at.Errorf(format, args...)
	}
}

func (p *planner) value(f formula) any {
	v, err := p.scope.Eval(f.Expr)
	if err != nil {
		p.fail(f, "%w", err)
	}
	return v
}

func (p *planner) holds(f formula) bool { return f.Expr == nil || expr.Truth(p.value(f)) }

func (p *planner) number(f formula, fallback float64) float64 {
	if f.Expr == nil {
		return fallback
	}
	v, ok := expr.Float(p.value(f))
	if !ok {
		p.fail(f, "expected a number")
	}
	return v
}

func (p *planner) list(f formula) []any {
	v := p.value(f)
	if list, ok := v.([]any); ok {
		return list
	}
	return []any{v}
}

func (p *planner) sizes(f formula) []int64 {
	var sizes []int64
	for _, v := range p.list(f) {
		size, ok := expr.Whole(v)
		if _, isFloat := v.(float64); isFloat && !ok {
			p.fail(f, "%s is not a whole number; divide with // or ceil_div", expr.Literal(v))
		} else if !ok || size < 0 {
			p.fail(f, "%s is not a size", expr.Literal(v))
		}
		sizes = append(sizes, size)
	}
	return sizes
}

func (p *planner) whole(f formula, fallback int64) int64 {
	if f.Expr == nil {
		return fallback
	}
	if sizes := p.sizes(f); len(sizes) == 1 {
		return sizes[0]
	}
	p.fail(f, "expected one number")
	return fallback
}

func (p *planner) geometry(f formula) [3]int64 {
	xyz, sizes := [3]int64{1, 1, 1}, p.sizes(f)
	if copy(xyz[:], sizes); len(sizes) > 3 || slices.Max(xyz[:]) >= 1<<31 {
		p.fail(f, "expected up to three sizes below 2^31, not %v", sizes)
	}
	return xyz
}

func (p *planner) elementType(f formula) plan.Type {
	t := plan.Type(fmt.Sprint(p.value(f)))
	if !t.Valid() {
		p.fail(f, "%q is not a type", t)
		return "u8"
	}
	return t
}

func (p *planner) encode(data []byte, t plan.Type, v any, f formula) []byte {
	if x, ok := expr.Float(v); ok && t.IsFloat() {
		return t.AppendFloat(data, x)
	}
	i, whole := expr.Whole(v)
	data, err := t.AppendInt(data, i)
	if err != nil || !whole {
		p.fail(f, "%s does not fit in %s", expr.Literal(v), t)
	}
	return data
}

func (p *planner) call() plan.Plan {
	call := plan.Plan{Launches: p.launches(p.k.launches)}
	for _, b := range p.k.buffers {
		if b.role.PerCall() && p.holds(b.when) {
			call.Workspaces = append(call.Workspaces, p.buffer(b))
		}
	}
	return call
}

func (p *planner) launches(phase []launch) []plan.Launch {
	var list []plan.Launch
	for _, l := range phase {
		if !p.holds(l.when) {
			continue
		}
		out := plan.Launch{
			Name: l.name, Grid: p.geometry(l.grid), Block: p.geometry(l.block),
			Cluster: p.whole(l.cluster, 1), Shared: p.whole(l.shared, 0), Constants: l.constants,
		}
		out.Unit, out.Entry = p.unit(l)
		for _, a := range l.args {
			out.Args = append(out.Args, p.argument(a))
		}
		if !slices.Contains(out.Grid[:], 0) {
			list = append(list, out)
		}
	}
	return list
}

func (p *planner) bufferName(f formula) string {
	name, _ := p.value(f).(string)
	if name != "" && !slices.ContainsFunc(p.k.buffers, func(b buffer) bool { return b.name == name }) {
		p.fail(f, "unknown buffer %q", name)
	}
	return name
}

func (p *planner) argument(a argument) plan.Arg {
	if a.scalar != "" {
		return plan.Arg{Scalar: p.encode(nil, a.scalar, p.value(a.value), a.value)}
	}
	arg := plan.Arg{Buffer: p.bufferName(a.value)}
	if a.mapped != "" {
		arg.Map = &plan.TensorMap{Type: a.mapped, Shape: p.sizes(a.shape), Box: p.sizes(a.box), Swizzle: p.whole(a.swizzle, 0)}
		if rank := len(arg.Map.Shape); rank != len(arg.Map.Box) || rank < 1 || rank > 5 {
			p.fail(a.box, "shape and box need the same one to five dimensions")
		}
	}
	return arg
}

// macros returns the definitions that a source is compiled with. A source other than the main one
// gets only those it mentions, so that every config shares its cubin.
func (k *Kernel) macros(source *plan.Source) []define {
	return slices.DeleteFunc(slices.Clone(k.defines), func(d define) bool {
		return source != k.main && !k.words[source][d.macro]
	})
}

var plainName = regexp.MustCompile(`^\w+$`)

func (p *planner) unit(l launch) (*plan.Unit, string) {
	unit, entry := &plan.Unit{Source: l.source, Options: slices.Clone(p.k.options), Suffix: l.suffix}, l.entry
	for _, d := range p.k.macros(l.source) {
		unit.Options = append(unit.Options, "-D"+d.macro+"="+inSource(p.value(d.value)))
	}
	if len(l.template) > 0 {
		var args []string
		for _, f := range l.template {
			args = append(args, inSource(p.value(f)))
		}
		entry += "<" + strings.Join(args, ", ") + ">"
	}
	if !plainName.MatchString(entry) {
		unit.Instance = []string{entry}
	}
	return unit, entry
}

// inSource spells a value for C++. A string is a token such as a type's name, so it has no quotes.
func inSource(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case bool:
		i, _ := expr.Whole(v)
		return fmt.Sprint(i)
	}
	return expr.Literal(v)
}
