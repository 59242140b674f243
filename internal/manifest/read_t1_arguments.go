package manifest

import (
	"cmp"

	"github.com/tuna-autotuner/tuna/internal/manifest/t1"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

func (l *loader) readT1Argument(call *launch, n yamlnode.Node, defaultName string) {
	fields := l.t1Record(n, "Type", "MemoryType")
	element, width := t1.Type(l.text(fields["Type"]))
	memory := l.choice(fields["MemoryType"], "MemoryType", "vector", "scalar", "symbol", "local")
	if element == "" || memory == "scalar" && width > 1 {
		l.fail(fields["Type"], "arguments of type %s are not supported", l.text(fields["Type"]))
		return
	}
	if memory == "scalar" {
		value := l.t1Record(n, "FillValue")["FillValue"]
		call.args = append(call.args, argument{scalarType: element, value: l.formula(value)})
		return
	}
	name := cmp.Or(l.text(fields["Name"]), defaultName)
	size := l.formula(fields["Size"]).or(1)
	if memory == "local" { // OpenCL's word for dynamic shared memory
		bytes := expr.Apply("*", size, expr.Const(width*element.Size()))
		call.shared = formula{Expr: expr.Apply("+", call.shared.or(0), bytes), at: n}
		return
	}
	b := buffer{
		name:        name,
		elementType: constant(string(element), n),
		shape:       formula{Expr: expr.List(t1.Size(l.kernel.Rules, size), expr.Const(width)), at: cmp.Or(fields["Size"], n)},
	}
	l.readT1Fill(&b, fields)
	b.role = l.t1Role(fields)
	l.kernel.buffers = append(l.kernel.buffers, b)
	if memory == "symbol" || l.text(fields["MemType"]) == "Constant" {
		call.constants[name] = name
	}
	if memory != "symbol" {
		call.args = append(call.args, argument{value: constant(name, n)})
	}
}

// t1Role never gives plan.Output: a T1 output starts from its fill, and a kernel may rely on that.
func (l *loader) t1Role(fields record) plan.Role {
	access := l.text(fields["AccessType"])
	if access == "WriteOnly" || access == "ReadWrite" || expr.Truth(rules.Scalar(l.text(fields["Output"]))) {
		return plan.InOut
	}
	return plan.Input
}

func (l *loader) readT1Fill(b *buffer, fields record) {
	b.fill = plan.Uniform
	switch l.choice(fields["FillType"], "FillType", "constant", "random", "binaryraw") {
	case "constant":
		b.values = formula{Expr: l.formula(fields["FillValue"]).or(0), at: fields["FillValue"]}
	case "binaryraw":
		if fields["DataSource"].Absent() {
			l.fail(fields["FillType"], "DataSource is missing")
		}
		b.file = l.dataFile(fields["DataSource"])
		b.raw = true
	}
}

// readT1Reference adds a buffer that holds the right answer for one of the arguments.
func (l *loader) readT1Reference(n yamlnode.Node) {
	k := l.kernel
	fields := l.t1Record(n, "TargetName", "FillType")
	target := k.buffer(l.bufferName(fields["TargetName"]))
	if target == nil {
		return
	}
	answer := buffer{
		name:        target.name + " (expected)",
		role:        plan.Reference,
		elementType: target.elementType,
		shape:       target.shape,
	}
	l.readT1Fill(&answer, fields)
	target.role = plan.InOut
	target.expect = answer.name
	k.buffers = append(k.buffers, answer)
	if threshold := fields["ValidationThreshold"]; !threshold.Absent() {
		k.tolerance = l.formula(threshold)
	}
}
