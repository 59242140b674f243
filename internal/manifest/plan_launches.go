package manifest

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

// maxTensorMapRank is the most dimensions that cuTensorMapEncodeTiled takes.
const maxTensorMapRank = 5

// launches returns those that have work to do. CUDA refuses an empty grid, so that is no launch.
func (p *planner) launches(all []launch) []plan.Launch {
	var list []plan.Launch
	for _, l := range all {
		if !p.holds(l.when) {
			continue
		}
		planned := p.launch(l)
		if !slices.Contains(planned.Grid[:], 0) {
			planned.Overlap = p.overlaps(l, len(list))
			list = append(list, planned)
		}
	}
	return list
}

// overlaps reports whether a launch may start before the one before it ends, given how many of its call come earlier.
// A call's first must ask for that by another key, since even its inputs may then be unfinished.
func (p *planner) overlaps(l launch, earlier int) bool {
	asked := l.overlap
	if earlier == 0 {
		asked = l.overlapCalls
	}
	return !asked.absent() && p.holds(asked)
}

func (p *planner) launch(l launch) plan.Launch {
	out := plan.Launch{
		Name:      l.name,
		Grid:      p.extent(l.grid),
		Block:     p.extent(l.block),
		Cluster:   p.size(l.cluster, 1),
		Shared:    p.size(l.shared, 0),
		Constants: l.constants,
	}
	out.Unit, out.Entry = p.unit(l)
	for _, a := range l.args {
		out.Args = append(out.Args, p.argument(a))
	}
	return out
}

// extent evaluates a grid or a block. An axis that is left out is 1.
func (p *planner) extent(f formula) [3]int64 {
	sizes := p.sizes(f)
	xyz := [3]int64{1, 1, 1}
	copy(xyz[:], sizes)
	if len(sizes) > len(xyz) || slices.Max(xyz[:]) > math.MaxInt32 {
		p.fail(f, "expected up to three sizes below 2^31, not %v", sizes)
	}
	return xyz
}

func (p *planner) argument(a argument) plan.Arg {
	if a.structure != nil {
		return plan.Arg{Struct: p.structure(a.structure)}
	}
	if a.scalarType != "" {
		return plan.Arg{Scalar: p.appendElement(nil, a.scalarType, p.value(a.value), a.value)}
	}
	arg := plan.Arg{Buffer: p.bufferName(a.value)}
	if a.mapType != "" {
		arg.Map = p.tensorMap(a)
	}
	return arg
}

func (p *planner) structure(s *structure) *plan.Struct {
	out := &plan.Struct{Size: s.size}
	for _, m := range s.members {
		out.Members = append(out.Members, plan.Member{Offset: m.offset, Arg: p.argument(m.value)})
	}
	return out
}

// bufferName evaluates the name of a buffer that exists, or "" for a null pointer.
func (p *planner) bufferName(f formula) string {
	name, _ := p.value(f).(string)
	if name != "" && p.kernel.buffer(name) == nil {
		p.fail(f, "unknown buffer %q", name)
	}
	return name
}

func (p *planner) tensorMap(a argument) *plan.TensorMap {
	m := &plan.TensorMap{Type: a.mapType, Shape: p.sizes(a.shape), Box: p.sizes(a.box), Swizzle: p.size(a.swizzle, 0)}
	if rank := len(m.Shape); rank != len(m.Box) || rank < 1 || rank > maxTensorMapRank {
		p.fail(a.box, "shape and box need the same one to five dimensions")
	}
	if !a.strides.absent() {
		m.Strides = p.sizes(a.strides)
		if len(m.Strides) != len(m.Shape)-1 {
			p.fail(a.strides, "strides has the bytes of each dimension but the innermost: %d here, not %d", len(m.Shape)-1, len(m.Strides))
		}
	}
	return m
}

// macros returns the definitions that a source is compiled with. A source other than the main one
// gets only those it mentions, so that every config shares its cubin.
func (k *Kernel) macros(source *plan.Source) []define {
	var list []define
	for _, d := range k.defines {
		if source == k.main || k.code[source].Words[d.macro] {
			list = append(list, d)
		}
	}
	return list
}

var plainName = regexp.MustCompile(`^\w+$`)

// unit returns what to compile for a launch, and its entry point with any template arguments.
func (p *planner) unit(l launch) (*plan.Unit, string) {
	unit := &plan.Unit{Source: l.source, NVCC: p.kernel.nvcc, Options: slices.Clone(p.kernel.options), Suffix: l.suffix}
	for _, d := range p.kernel.macros(l.source) {
		unit.Options = append(unit.Options, "-D"+d.macro+"="+inSource(p.value(d.value)))
	}
	entry := l.entry
	if len(l.template) > 0 {
		var args []string
		for _, f := range l.template {
			args = append(args, inSource(p.value(f)))
		}
		entry += "<" + strings.Join(args, ", ") + ">"
	}
	// The compiler instantiates a template, and tells a qualified name's symbol, only when asked.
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
