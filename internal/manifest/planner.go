package manifest

import (
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

// planner evaluates a manifest's formulas for one config. Like the loader, it keeps the first error.
type planner struct {
	kernel *Kernel
	scope  *expr.Scope
	err    error
}

func (in *Instance) planner(config rules.Values) *planner {
	p := &planner{
		kernel: in.Kernel,
		scope:  in.Kernel.Rules.Scope(in.Problem, &in.GPU, config),
		err:    in.Kernel.unusable,
	}
	if in.Kernel.Python != nil {
		p.err = in.Kernel.noLaunches()
	}
	return p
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

// holds evaluates a `when`. An absent one is true.
func (p *planner) holds(f formula) bool { return f.absent() || expr.Truth(p.value(f)) }

func (p *planner) number(f formula, fallback float64) float64 {
	if f.absent() {
		return fallback
	}
	v, ok := expr.Float(p.value(f))
	if !ok {
		p.fail(f, "expected a number")
	}
	return v
}

// sizes evaluates one whole number from zero up, or a list of them.
func (p *planner) sizes(f formula) []int64 {
	var sizes []int64
	for _, v := range asList(p.value(f)) {
		size, whole := expr.Whole(v)
		_, isFloat := v.(float64)
		if isFloat && !whole {
			p.fail(f, "%s is not a whole number; divide with // or ceil_div", expr.Literal(v))
		} else if !whole || size < 0 {
			p.fail(f, "%s is not a size", expr.Literal(v))
		}
		sizes = append(sizes, size)
	}
	return sizes
}

func (p *planner) size(f formula, fallback int64) int64 {
	if f.absent() {
		return fallback
	}
	sizes := p.sizes(f)
	if len(sizes) != 1 {
		p.fail(f, "expected one number")
		return fallback
	}
	return sizes[0]
}

func (p *planner) elementType(f formula) plan.Type {
	t := plan.Type(fmt.Sprint(p.value(f)))
	if !t.Valid() {
		p.fail(f, "%q is not a type", t)
		return "u8"
	}
	return t
}

// appendElement appends v, which is f's value or one item of it, as an element of type t.
func (p *planner) appendElement(data []byte, t plan.Type, v any, f formula) []byte {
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
