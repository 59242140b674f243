package manifest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/manifest/t1"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// t1Record reads a mapping that may have any keys, since real files add their own.
func (l *loader) t1Record(n yamlnode.Node, required ...string) record {
	fields, err := n.Record()
	l.keep(err)
	for _, key := range required {
		if fields[key].Absent() {
			l.fail(n, "%s is missing", key)
		}
	}
	return fields
}

func (l *loader) readT1(root yamlnode.Node) {
	k := l.kernel
	top := l.t1Record(root, "KernelSpecification")
	space := l.t1Record(top["ConfigurationSpace"], "TuningParameters")
	spec := l.t1Record(top["KernelSpecification"], "KernelName", "KernelFile")
	k.Name = l.text(spec["KernelName"])
	k.Layout = 1
	for _, n := range space["TuningParameters"].Items() {
		l.readT1Parameter(n)
	}
	sizes := l.readT1ProblemSize(spec["ProblemSize"], root)
	for _, n := range space["Conditions"].Items() {
		test := l.t1Record(n, "Expression")["Expression"]
		k.Rules.Constraints = append(k.Rules.Constraints, l.rule(l.text(test), l.formula(test)))
	}
	if l.err != nil {
		return
	}

	// Whatever is wrong from here on still leaves a space that can be counted.
	spaceFormulas := len(l.formulas)
	l.readT1Call(spec, top["KernelSpecification"], sizes)
	if l.err != nil {
		k.unusable = l.err
		k.launches = nil
		l.formulas = l.formulas[:spaceFormulas]
		l.err = nil
	}
}

func (l *loader) readT1Parameter(n yamlnode.Node) {
	fields := l.t1Record(n, "Name", "Values")
	p := rules.Parameter{Name: l.text(fields["Name"]), Values: l.values(fields["Values"])}
	p.Default = expr.Const(p.Values[0])
	// Some files have a list of one default, and some a default that is not among the values.
	for _, given := range fields["Default"].Items() {
		i := rules.Match(p.Values, rules.Scalar(l.text(given)))
		p.Default = expr.Const(p.Values[max(i, 0)])
	}
	l.declare(p.Name, n)
	l.addParameter(p, p.Name, n)
	l.readChangesAnswer(p.Name, fields["ChangesAnswer"]) // tuna's own key
}

// readT1ProblemSize turns ProblemSize into the dimensions size_x, size_y and size_z, and returns them.
func (l *loader) readT1ProblemSize(list, root yamlnode.Node) []*expr.Expr {
	r := l.kernel.Rules
	var sizes []*expr.Expr
	for i, n := range list.Items() {
		name := fmt.Sprintf("size_%c", 'x'+min(i, 2)) // a fourth is refused as a second size_z
		l.declare(name, n)
		r.Dimensions = append(r.Dimensions, rules.Dimension{Name: name, Max: maxElements, MultipleOf: 1, Default: l.positive(n, 1)})
		sizes = append(sizes, expr.Name(name))
	}
	l.declare("ProblemSize", root)
	r.Let["ProblemSize"] = expr.List(sizes...)
	return sizes
}

// readT1Call reads the one launch, with its source and buffers.
func (l *loader) readT1Call(spec record, at yamlnode.Node, sizes []*expr.Expr) {
	k := l.kernel
	if language := l.text(spec["Language"]); !strings.EqualFold(language, "CUDA") {
		l.fail(spec["Language"], "the kernel is in %s; tuna can count its space, but tunes only CUDA", language)
	}
	l.readT1Options(spec["CompilerOptions"])
	l.readT1Source(spec["KernelFile"])
	call := launch{
		name:      "1",
		source:    k.main,
		entry:     k.Name,
		template:  l.t1Template(spec["KernelTypeNames"]),
		shared:    l.formula(spec["SharedMemory"]),
		constants: map[string]string{},
	}
	grid, block := l.t1Geometry(spec, sizes)
	call.grid = formula{Expr: grid, at: at}
	call.block = formula{Expr: block, at: at}
	l.defineT1Macros(call, len(sizes) > 0)
	for i, n := range spec["Arguments"].Items() {
		l.readT1Argument(&call, n, "arg"+strconv.Itoa(i))
	}
	for _, n := range spec["ReferenceArguments"].Items() {
		l.readT1Reference(n)
	}
	l.finishBuffers(at)
	k.launches = []launch{call}
}

func (l *loader) t1Geometry(spec record, sizes []*expr.Expr) (grid, block *expr.Expr) {
	local := l.t1Record(spec["LocalSize"], "X")
	global := l.t1Record(spec["GlobalSize"])
	g := t1.Geometry{DividesProblem: global["X"].Absent(), CountsThreads: strings.EqualFold(l.text(spec["GlobalSizeType"]), "OpenCL")}
	for i, name := range []string{"X", "Y", "Z"} {
		axis := t1.Axis{Local: l.formula(local[name]).or(1), Global: l.formula(global[name]).or(1)}
		g.DividesProblem = g.DividesProblem || !spec["GridDiv"+name].Absent()
		if i < len(sizes) {
			axis.Problem = sizes[i]
			for _, n := range spec["GridDiv"+name].Items() {
				axis.Divisors = append(axis.Divisors, l.formula(n).or(1))
			}
		}
		g.Axes = append(g.Axes, axis)
	}
	return g.GridAndBlock()
}
