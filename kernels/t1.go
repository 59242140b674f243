package kernels

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

// T1 is the autotuning community's JSON description of a tuning problem. Real files add keys of
// their own, so unknown ones are ignored.

var (
	t1Types = map[string]plan.Type{
		"bool": "u8", "int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64", "int": "i32",
		"uint8": "u8", "uint16": "u16", "uint32": "u32", "uint64": "u64", "half": "f16", "float": "f32", "double": "f64",
	}
	t1Vector = regexp.MustCompile(`^(half|float|double)(2|4|8|16)$`)
)

func (l *loader) open(n yamlnode.Node, required ...string) map[string]yamlnode.Node {
	record, err := n.Record()
	l.keep(err)
	for _, key := range required {
		if record[key].Absent() {
			l.fail(n, "%s is missing", key)
		}
	}
	return record
}

func (l *loader) t1(root yamlnode.Node) {
	top := l.open(root, "KernelSpecification")
	space, spec := l.open(top["ConfigurationSpace"], "TuningParameters"), l.open(top["KernelSpecification"], "KernelName", "KernelFile")
	l.k.Name, l.k.Layout = l.text(spec["KernelName"]), 1
	for _, n := range space["TuningParameters"].Items() {
		r := l.open(n, "Name", "Values")
		p := rules.Parameter{Name: l.text(r["Name"]), Values: l.values(r["Values"])}
		p.Default = expr.Const(p.Values[0])
		for _, given := range r["Default"].Items() { // some files have a list of one
			p.Default = expr.Const(p.Values[max(rules.Match(p.Values, rules.Scalar(l.text(given))), 0)])
		}
		l.declare(p.Name, n)
		l.addParameter(p, p.Name, n)
	}
	// ProblemSize becomes the dimensions size_x, size_y and size_z.
	var sizes []*expr.Expr
	for i, n := range spec["ProblemSize"].Items() {
		name := fmt.Sprintf("size_%c", 'x'+min(i, 2))
		l.declare(name, n)
		l.k.Rules.Dimensions = append(l.k.Rules.Dimensions, rules.Dimension{Name: name, Max: 1 << 40, MultipleOf: 1, Default: l.integer(n, 1)})
		sizes = append(sizes, expr.Name(name))
	}
	l.declare("ProblemSize", root)
	l.k.Rules.Let["ProblemSize"] = expr.List(sizes...)
	for _, n := range space["Conditions"].Items() {
		test := l.open(n, "Expression")["Expression"]
		l.k.Rules.Constraints = append(l.k.Rules.Constraints, l.condition(l.text(test), l.formula(test)))
	}
	if l.err != nil {
		return
	}

	// Whatever is wrong from here on still leaves a space that can be counted.
	checked := len(l.formulas)
	if language := l.text(spec["Language"]); !strings.EqualFold(language, "CUDA") {
		l.fail(spec["Language"], "the kernel is in %s; tuna can count its space, but tunes only CUDA", language)
	}
	l.t1Launch(spec, top["KernelSpecification"], sizes)
	if l.err != nil {
		l.k.unusable, l.k.launches, l.formulas, l.err = l.err, nil, l.formulas[:checked], nil
	}
}

func (l *loader) t1Launch(spec map[string]yamlnode.Node, at yamlnode.Node, sizes []*expr.Expr) {
	l.options(spec["CompilerOptions"])
	l.k.main = l.source(spec["KernelFile"])
	call := launch{name: "1", entry: l.k.Name, source: l.k.main, shared: l.formula(spec["SharedMemory"]), constants: map[string]string{}}
	local, global := l.open(spec["LocalSize"], "X"), l.open(spec["GlobalSize"])
	one := expr.Const(int64(1))
	divides := !spec["GridDivX"].Absent() || !spec["GridDivY"].Absent() || !spec["GridDivZ"].Absent() || global["X"].Absent()
	var grid, block []*expr.Expr
	for i, axis := range []string{"X", "Y", "Z"} {
		threads := cmp.Or(l.formula(local[axis]).Expr, one)
		blocks := cmp.Or(l.formula(global[axis]).Expr, one)
		if divisors := spec["GridDiv"+axis].Items(); divides && i < len(sizes) {
			per := threads
			if len(divisors) > 0 {
				per = one
			}
			for _, n := range divisors {
				per = expr.Apply("*", per, cmp.Or(l.formula(n).Expr, one))
			}
			blocks = expr.Apply("ceil_div", sizes[i], per)
		} else if strings.EqualFold(l.text(spec["GlobalSizeType"]), "OpenCL") {
			blocks = expr.Apply("ceil_div", blocks, threads)
		}
		grid, block = append(grid, blocks), append(block, threads)
	}
	call.grid, call.block = formula{expr.List(grid...), at}, formula{expr.List(block...), at}
	for i, n := range spec["Arguments"].Items() {
		l.t1Argument(&call, n, "arg"+strconv.Itoa(i))
	}
	for _, n := range spec["ReferenceArguments"].Items() {
		l.t1Reference(n)
	}
	l.settleBuffers(at)
	l.k.launches = []launch{call}
}

func (l *loader) t1Argument(call *launch, n yamlnode.Node, unnamed string) {
	r := l.open(n, "Type", "MemoryType")
	typeName, width := l.text(r["Type"]), int64(1)
	if match := t1Vector.FindStringSubmatch(typeName); match != nil {
		typeName = match[1]
		width, _ = strconv.ParseInt(match[2], 10, 64)
	}
	kind, memory := t1Types[typeName], l.choice(r["MemoryType"], "MemoryType", "vector", "scalar", "symbol", "local")
	if kind == "" || memory == "scalar" && width > 1 {
		l.fail(r["Type"], "arguments of type %s are not supported", l.text(r["Type"]))
		return
	}
	if memory == "scalar" {
		call.args = append(call.args, argument{scalar: kind, value: l.formula(l.open(n, "FillValue")["FillValue"])})
		return
	}
	b := buffer{name: cmp.Or(l.text(r["Name"]), unnamed), role: plan.Input, kind: formula{expr.Const(string(kind)), n}}
	size := cmp.Or(l.formula(r["Size"]).Expr, expr.Const(int64(1)))
	if memory == "local" {
		bytes := expr.Apply("*", size, expr.Const(width*kind.Size()))
		call.shared = formula{expr.Apply("+", cmp.Or(call.shared.Expr, expr.Const(int64(0))), bytes), n}
		return
	}
	b.shape = formula{expr.List(l.t1Size(size), expr.Const(width)), cmp.Or(r["Size"], n)}
	l.t1Fill(&b, r)
	// A T1 output starts from its fill, and a kernel may rely on that.
	if access := l.text(r["AccessType"]); access == "WriteOnly" || access == "ReadWrite" || expr.Truth(rules.Scalar(l.text(r["Output"]))) {
		b.role = plan.InOut
	}
	l.k.buffers = append(l.k.buffers, b)
	if memory == "symbol" || l.text(r["MemType"]) == "Constant" {
		call.constants[b.name] = b.name
	}
	if memory != "symbol" {
		call.args = append(call.args, argument{value: formula{expr.Const(b.name), n}})
	}
}

// t1Size takes the parameters out of a buffer's size, since all configs share the buffer. Each
// stands for the list of its values, as in max(PAD), or where that makes no sense for its largest.
func (l *loader) t1Size(size *expr.Expr) *expr.Expr {
	lists, largest, problem := rules.Values{}, rules.Values{}, rules.Values{}
	for _, p := range l.k.Rules.Parameters {
		lists[p.Name] = []any(p.Values)
		largest[p.Name] = slices.MaxFunc(p.Values, func(a, b any) int { sign, _ := expr.Compare(a, b); return sign })
	}
	for _, d := range l.k.Rules.Dimensions {
		problem[d.Name] = d.Default
	}
	if _, err := l.k.Rules.Scope(problem, nil, lists).Int(size); err != nil {
		lists = largest
	}
	return (&expr.Scope{Values: lists}).Fold(size)
}

func (l *loader) t1Fill(b *buffer, r map[string]yamlnode.Node) {
	b.fill = plan.Uniform
	switch l.choice(r["FillType"], "FillType", "constant", "random", "binaryraw") {
	case "constant":
		b.values = formula{cmp.Or(l.formula(r["FillValue"]).Expr, expr.Const(int64(0))), r["FillValue"]}
	case "binaryraw":
		if r["DataSource"].Absent() {
			l.fail(r["FillType"], "DataSource is missing")
		}
		b.file, b.raw = l.dataFile(r["DataSource"]), true
	}
}

func (l *loader) t1Reference(n yamlnode.Node) {
	r := l.open(n, "TargetName", "FillType")
	name := l.bufferName(r["TargetName"])
	i := slices.IndexFunc(l.k.buffers, func(b buffer) bool { return b.name == name })
	if i < 0 {
		return
	}
	target := &l.k.buffers[i]
	answer := buffer{name: name + " (expected)", role: plan.Reference, kind: target.kind, shape: target.shape}
	l.t1Fill(&answer, r)
	target.role, target.expect = plan.InOut, answer.name
	l.k.buffers = append(l.k.buffers, answer)
	if !r["ValidationThreshold"].Absent() {
		l.k.tolerance = l.formula(r["ValidationThreshold"])
	}
}
