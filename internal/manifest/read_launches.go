package manifest

import (
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// launch is one kernel launch, with its sizes and arguments still to be worked out.
type launch struct {
	name     string
	source   *plan.Source
	entry    string
	template []formula
	suffix   string // of the target, such as the "a" of sm_90a

	when, grid, block, cluster, overlap, overlapCalls, shared formula

	args      []argument
	constants map[string]string // __constant__ symbols, and the buffers that fill them
}

// argument is a scalar, a buffer's address, a tensor map of a buffer, or a struct of those.
type argument struct {
	value      formula   // the scalar, or else the buffer's name
	scalarType plan.Type // set only for a scalar

	mapType                      plan.Type // set only for a tensor map
	shape, strides, box, swizzle formula

	structure *structure // set only for a struct
}

// cppTypes are template arguments that need no quotes.
var cppTypes = []any{"float", "double", "int", "unsigned", "char", "short", "long", "bool", "half", "__half", "__nv_bfloat16"}

func (l *loader) readLaunches(doc document) {
	k := l.kernel
	k.draw = l.launches(doc.sections["setup"])
	k.prepare = l.launches(doc.sections["prepare"])
	k.reference = l.launches(doc.sections["reference"])
	k.launches = l.launches(doc.sections["launches"])
}

func (l *loader) launches(section []yamlnode.Field) []launch {
	var list []launch
	for _, f := range section {
		list = append(list, l.launch(f))
	}
	return list
}

func (l *loader) launch(f yamlnode.Field) launch {
	if f.Value.Absent() {
		l.fail(f.Key, "%s needs an entry, a grid and a block", f.Name)
	}
	fields := l.record(f.Value, "when source entry* template target_suffix grid* block* cluster overlap overlap_calls shared args constants")
	out := launch{
		name:         f.Name,
		source:       l.kernel.main,
		entry:        l.text(fields["entry"]),
		suffix:       l.choice(fields["target_suffix"], "target_suffix", "", "a", "f"),
		when:         l.formula(fields["when"]),
		grid:         l.formula(fields["grid"]),
		block:        l.formula(fields["block"]),
		cluster:      l.formula(fields["cluster"]),
		overlap:      l.formula(fields["overlap"]),
		overlapCalls: l.formula(fields["overlap_calls"]),
		shared:       l.formula(fields["shared"]),
		constants:    map[string]string{},
	}
	if !fields["source"].Absent() {
		out.source = l.source(fields["source"])
	}
	for _, n := range fields["template"].Phrases() {
		if n.Absent() {
			l.fail(n, "a value is missing")
		}
		out.template = append(out.template, l.wordOrFormula(n, cppTypes))
	}
	for _, n := range fields["args"].Items() {
		out.args = append(out.args, l.argument(n))
	}
	for _, symbol := range l.fields(fields["constants"]) {
		out.constants[symbol.Name] = l.bufferName(symbol.Value)
	}
	return out
}

func (l *loader) argument(n yamlnode.Node) argument {
	if !n.IsMap() {
		return l.bareArgument(n)
	}
	fields := l.record(n, "buffer tensor_map struct align "+strings.Join(asStrings(plan.Types), " "))
	members, isStruct := fields["struct"]
	if _, aligned := fields["align"]; isStruct && (len(fields) == 1 || len(fields) == 2 && aligned) {
		return l.structArgument(members, fields["align"])
	}
	for key, value := range fields {
		if len(fields) > 1 || value.Absent() {
			break
		}
		switch {
		case key == "buffer":
			return argument{value: l.bufferFormula(value)}
		case key == "tensor_map":
			return l.tensorMap(value)
		case key == "bool":
			return l.boolArgument(value)
		case plan.Type(key).Valid():
			return argument{scalarType: plan.Type(key), value: l.formula(value)}
		}
	}
	l.fail(n, "an argument is a buffer's name, null, or one of {TYPE: value}, {buffer: ...}, {struct: [...]} and {tensor_map: ...}")
	return argument{}
}

// boolArgument is a byte of 0 or 1. As in C, any number but zero is true.
func (l *loader) boolArgument(n yamlnode.Node) argument {
	truth := expr.Apply("if", l.formula(n).Expr, expr.Const(int64(1)), expr.Const(int64(0)))
	return argument{scalarType: "u8", value: formula{Expr: truth, at: n}}
}

// bareArgument reads a buffer's name, or null. A scalar cannot stand bare: its width would be a guess.
func (l *loader) bareArgument(n yamlnode.Node) argument {
	text := l.text(n)
	looksScalar := slices.Contains(l.names, text) || text != "" && !expr.IsName(text)
	if looksScalar && l.kernel.buffer(text) == nil {
		l.fail(n, "a scalar argument needs its type, such as {i32: %s}", text)
	}
	return argument{value: constant(l.bufferName(n), n)}
}

func (l *loader) tensorMap(n yamlnode.Node) argument {
	fields := l.record(n, "buffer* type* shape* strides box* swizzle")
	return argument{
		value:   l.bufferFormula(fields["buffer"]),
		mapType: l.elementType(fields["type"]),
		shape:   l.formula(fields["shape"]),
		strides: l.formula(fields["strides"]),
		box:     l.formula(fields["box"]),
		swizzle: l.formula(fields["swizzle"]),
	}
}
