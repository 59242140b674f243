package kernels

import (
	"os"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

var fills = map[string]plan.Fill{"uniform": plan.Uniform, "normal": plan.Normal, "bits": plan.Bits}

// cppTypes are template arguments that need no quotes.
var cppTypes = []any{"float", "double", "int", "unsigned", "char", "short", "long", "bool", "half", "__half", "__nv_bfloat16"}

func asStrings[S ~string](list []S) []string {
	texts := make([]string, len(list))
	for i, s := range list {
		texts[i] = string(s)
	}
	return texts
}

// calls reads the half of a manifest that says what runs: buffers, launches and how to judge them.
func (l *loader) calls(doc document, root yamlnode.Node) {
	k := l.k
	for _, f := range doc.sections["buffers"] {
		k.buffers = append(k.buffers, buffer{name: f.Name})
	}
	for i, f := range doc.sections["buffers"] {
		k.buffers[i] = l.buffer(f)
	}
	l.settleBuffers(root)
	phase := func(section string) (list []launch) {
		for _, f := range doc.sections[section] {
			list = append(list, l.launch(f))
		}
		return list
	}
	k.draw, k.prepare, k.reference, k.launches = phase("setup"), phase("prepare"), phase("reference"), phase("launches")

	for i, b := range k.buffers {
		l.checkAnswer(b, doc.sections["buffers"][i].Key)
	}

	k.tolerance = l.fixedFormula(doc.values["tolerance"])
	work := l.record(doc.values["work"], "flops bytes bytes_in")
	k.flops, k.bytes, k.bytesIn = l.formula(work["flops"]), l.formula(work["bytes"]), l.bufferName(work["bytes_in"])
	if n := doc.values["cublas"]; !n.Absent() {
		k.cublas = map[string]formula{}
		for key, value := range l.record(n, "type* m* n* k* transpose_a transpose_b") {
			k.cublas[key] = l.word(value, []any{"f16", "bf16", "f32"})
		}
	}
}

// checkAnswer refuses an output whose right answer nothing provides.
func (l *loader) checkAnswer(b buffer, at yamlnode.Node) {
	i := slices.IndexFunc(l.k.buffers, func(other buffer) bool { return other.name == b.expect })
	switch {
	case i < 0:
	case !b.role.Checked():
		l.fail(at, "%s expects an answer, so its role must be output or inout", b.name)
	case l.k.buffers[i].role.Checked() || l.k.buffers[i].role.PerCall():
		l.fail(at, "%s holds the answer for %s, so give it the role reference", b.expect, b.name)
	case l.k.buffers[i].fill == plan.Poison && l.k.buffers[i].file.Expr == nil && l.k.buffers[i].values.Expr == nil && len(l.k.draw)+len(l.k.reference) == 0:
		l.fail(at, "nothing writes %s: give it a file, or add a reference launch", b.expect)
	}
}

// dataFile reads the path of an array, which must exist.
func (l *loader) dataFile(n yamlnode.Node) formula {
	if _, err := os.Stat(l.beside(n)); err != nil {
		l.fail(n, "%w", err)
	}
	return formula{expr.Const(l.beside(n)), n}
}

// settleBuffers checks that there is something to verify, and picks the buffers to time cold if
// the manifest has not: the packed ones, or else every input.
func (l *loader) settleBuffers(at yamlnode.Node) {
	has := func(test func(buffer) bool) bool { return slices.ContainsFunc(l.k.buffers, test) }
	if !has(func(b buffer) bool { return b.role.Checked() }) {
		l.fail(at, "no buffer is an output, so nothing could be verified")
	}
	if has(func(b buffer) bool { return b.cold }) {
		return
	}
	packs := has(func(b buffer) bool { return b.role == plan.Packed })
	for i, b := range l.k.buffers {
		l.k.buffers[i].cold = b.role == plan.Packed || !packs && (b.role == plan.Input || b.role == plan.Stored)
	}
}

func (l *loader) bufferName(n yamlnode.Node) string {
	name := l.text(n)
	var names []string
	for _, b := range l.k.buffers {
		names = append(names, b.name)
	}
	if name != "" && !slices.Contains(names, name) {
		l.fail(n, "unknown buffer %q; %s", name, input.Hint(name, names))
	}
	return name
}

func (l *loader) elementType(n yamlnode.Node) formula {
	if text := l.text(n); expr.IsName(text) && !slices.Contains(l.names, text) {
		return formula{expr.Const(l.choice(n, "type", asStrings(plan.Types)...)), n}
	}
	return l.formula(n)
}

func (l *loader) buffer(f yamlnode.Field) buffer {
	if f.Value.Absent() {
		l.fail(f.Key, "%s needs a type and a shape", f.Name)
	}
	r := l.record(f.Value, "role when type* shape* fill range values file cold expect")
	b := buffer{
		name: f.Name, role: plan.Role(l.choice(r["role"], "role", asStrings(plan.Roles)...)), expect: l.bufferName(r["expect"]),
		when: l.formula(r["when"]), kind: l.elementType(r["type"]), shape: l.formula(r["shape"]),
		span: l.formula(r["range"]), values: l.formula(r["values"]), cold: l.flag(r["cold"]),
	}
	if !r["file"].Absent() {
		b.file = l.dataFile(r["file"])
	}
	if !b.role.PerCall() {
		l.fixed = append(l.fixed, b.when, b.kind, b.shape, b.span, b.values)
	}
	if b.role == plan.Input || b.role == plan.Stored || b.role == plan.InOut || !r["fill"].Absent() || b.span.Expr != nil {
		b.fill = fills[l.choice(r["fill"], "fill", "uniform", "normal", "bits")]
	}
	return b
}

func (l *loader) launch(f yamlnode.Field) launch {
	if f.Value.Absent() {
		l.fail(f.Key, "%s needs an entry, a grid and a block", f.Name)
	}
	r := l.record(f.Value, "when source entry* template target_suffix grid* block* cluster shared args constants")
	out := launch{
		name: f.Name, entry: l.text(r["entry"]), suffix: l.choice(r["target_suffix"], "target_suffix", "", "a", "f"), source: l.k.main,
		when: l.formula(r["when"]), grid: l.formula(r["grid"]), block: l.formula(r["block"]),
		cluster: l.formula(r["cluster"]), shared: l.formula(r["shared"]), constants: map[string]string{},
	}
	if !r["source"].Absent() {
		out.source = l.source(r["source"])
	}
	for _, n := range r["template"].Phrases() {
		if n.Absent() {
			l.fail(n, "a value is missing")
		}
		out.template = append(out.template, l.word(n, cppTypes))
	}
	for _, n := range r["args"].Items() {
		out.args = append(out.args, l.argument(n))
	}
	for _, c := range l.entries(r["constants"], "constants") {
		out.constants[c.Name] = l.bufferName(c.Value)
	}
	return out
}

func (l *loader) argument(n yamlnode.Node) argument {
	if !n.IsMap() {
		text := l.text(n)
		scalar := slices.Contains(l.names, text) || text != "" && !expr.IsName(text)
		if scalar && !slices.ContainsFunc(l.k.buffers, func(b buffer) bool { return b.name == text }) {
			l.fail(n, "a scalar argument needs its type, such as {i32: %s}", text)
		}
		return argument{value: formula{expr.Const(l.bufferName(n)), n}}
	}
	r := l.record(n, "buffer tensor_map "+strings.Join(asStrings(plan.Types), " "))
	for key, value := range r {
		switch {
		case len(r) > 1 || value.Absent():
		case key == "buffer":
			return argument{value: l.bufferChoice(value)}
		case key == "tensor_map":
			m := l.record(value, "buffer* type* shape* box* swizzle")
			return argument{
				value: l.bufferChoice(m["buffer"]), mapped: plan.Type(l.choice(m["type"], "type", asStrings(plan.Types)...)),
				shape: l.formula(m["shape"]), box: l.formula(m["box"]), swizzle: l.formula(m["swizzle"]),
			}
		case plan.Type(key).Valid():
			return argument{scalar: plan.Type(key), value: l.formula(value)}
		}
	}
	l.fail(n, "an argument is a buffer's name, null, or one of {TYPE: value}, {buffer: ...} and {tensor_map: ...}")
	return argument{}
}

// bufferChoice reads a buffer's name, or an expression that gives one.
func (l *loader) bufferChoice(n yamlnode.Node) formula {
	var names []any
	for _, b := range l.k.buffers {
		names = append(names, b.name)
	}
	return l.word(n, names)
}
