package manifest

import (
	"os"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// buffer is an array on the device, with its type and size still to be worked out.
type buffer struct {
	name   string
	role   plan.Role
	expect string // the buffer that holds this one's right answer
	cold   bool   // timed from memory and not from L2

	when, elementType, shape formula
	tolerance                formula // overrides the kernel's

	fill               plan.Fill
	span, values, file formula // ways to give the contents; span is the manifest's `range`
	raw                bool    // the file has no .npy header
}

// hasContents reports whether the buffer starts with data, and not with poison.
func (b buffer) hasContents() bool {
	return b.fill != plan.Poison || !b.file.absent() || !b.values.absent()
}

// buffer returns the named buffer, or nil.
func (k *Kernel) buffer(name string) *buffer {
	i := slices.IndexFunc(k.buffers, func(b buffer) bool { return b.name == name })
	if i < 0 {
		return nil
	}
	return &k.buffers[i]
}

var fills = map[string]plan.Fill{"uniform": plan.Uniform, "normal": plan.Normal, "bits": plan.Bits}

func (l *loader) readBuffers(doc document) {
	k := l.kernel
	// The names come first, since a buffer may expect one that is written after it.
	for _, f := range doc.sections["buffers"] {
		k.buffers = append(k.buffers, buffer{name: f.Name})
	}
	for i, f := range doc.sections["buffers"] {
		k.buffers[i] = l.buffer(f)
	}
	l.finishBuffers(doc.root)
}

func (l *loader) buffer(f yamlnode.Field) buffer {
	if f.Value.Absent() {
		l.fail(f.Key, "%s needs a type and a shape", f.Name)
	}
	fields := l.record(f.Value, "role when type* shape* fill range values file cold expect tolerance")
	b := buffer{
		name:        f.Name,
		role:        plan.Role(l.choice(fields["role"], "role", asStrings(plan.Roles)...)),
		expect:      l.bufferName(fields["expect"]),
		when:        l.formula(fields["when"]),
		elementType: l.typeFormula(fields["type"]),
		shape:       l.formula(fields["shape"]),
		span:        l.formula(fields["range"]),
		values:      l.formula(fields["values"]),
		tolerance:   l.fixedFormula(fields["tolerance"]),
		cold:        l.flag(fields["cold"]),
	}
	if !b.tolerance.absent() && !b.role.Checked() {
		l.fail(fields["tolerance"], "%s has a tolerance, so its role must be output or inout", b.name)
	}
	if !fields["file"].Absent() {
		b.file = l.dataFile(fields["file"])
	}
	// Any other buffer is made once for the problem, before there is a config.
	if !b.role.PerCall() {
		l.fixed = append(l.fixed, b.when, b.elementType, b.shape, b.span, b.values)
	}
	isRead := b.role == plan.Input || b.role == plan.Stored || b.role == plan.InOut
	if isRead || !fields["fill"].Absent() || !b.span.absent() {
		b.fill = fills[l.choice(fields["fill"], "fill", "uniform", "normal", "bits")]
	}
	return b
}

func (l *loader) elementType(n yamlnode.Node) plan.Type {
	return plan.Type(l.choice(n, "type", asStrings(plan.Types)...))
}

// typeFormula reads a type's name, or an expression that gives one.
func (l *loader) typeFormula(n yamlnode.Node) formula {
	text := l.text(n)
	if expr.IsName(text) && !slices.Contains(l.names, text) {
		return constant(string(l.elementType(n)), n)
	}
	return l.formula(n)
}

// dataFile reads the path of an array, which must exist.
func (l *loader) dataFile(n yamlnode.Node) formula {
	path := l.path(n)
	if _, err := os.Stat(path); err != nil {
		l.fail(n, "%w", err)
	}
	return constant(path, n)
}

// bufferName reads the name of a buffer that exists, or "" for none.
func (l *loader) bufferName(n yamlnode.Node) string {
	name := l.text(n)
	if name == "" || l.kernel.buffer(name) != nil {
		return name
	}
	var names []string
	for _, b := range l.kernel.buffers {
		names = append(names, b.name)
	}
	l.fail(n, "unknown buffer %q; %s", name, input.Hint(name, names))
	return name
}

// bufferFormula reads a buffer's name, or an expression that gives one.
func (l *loader) bufferFormula(n yamlnode.Node) formula {
	var names []any
	for _, b := range l.kernel.buffers {
		names = append(names, b.name)
	}
	return l.wordOrFormula(n, names)
}

// finishBuffers checks that there is something to verify, and picks the buffers to time cold if
// the manifest has not: the packed ones, or else every input.
func (l *loader) finishBuffers(at yamlnode.Node) {
	buffers := l.kernel.buffers
	if !slices.ContainsFunc(buffers, func(b buffer) bool { return b.role.Checked() }) {
		l.fail(at, "no buffer is an output, so nothing could be verified")
	}
	if slices.ContainsFunc(buffers, func(b buffer) bool { return b.cold }) {
		return
	}
	coldRoles := []plan.Role{plan.Input, plan.Stored}
	if slices.ContainsFunc(buffers, func(b buffer) bool { return b.role == plan.Packed }) {
		coldRoles = []plan.Role{plan.Packed}
	}
	for i, b := range buffers {
		buffers[i].cold = slices.Contains(coldRoles, b.role)
	}
}

// checkAnswers refuses an output whose right answer nothing provides.
func (l *loader) checkAnswers(doc document) {
	k := l.kernel
	launchMayWrite := len(k.draw) > 0 || len(k.reference) > 0
	for i, b := range k.buffers {
		answer := k.buffer(b.expect)
		if answer == nil {
			continue
		}
		at := doc.sections["buffers"][i].Key
		switch {
		case !b.role.Checked():
			l.fail(at, "%s expects an answer, so its role must be output or inout", b.name)
		case answer.role.Checked() || answer.role.PerCall():
			l.fail(at, "%s holds the answer for %s, so give it the role reference", b.expect, b.name)
		case !answer.hasContents() && !launchMayWrite:
			l.fail(at, "nothing writes %s: give it a file, or add a reference launch", b.expect)
		}
	}
}
