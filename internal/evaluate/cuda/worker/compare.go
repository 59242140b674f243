package worker

import (
	"fmt"
	"math"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// comparisonWords is the size of a Comparison in tools.cu.
const comparisonWords = 3

// addingHint explains an output that is NaN throughout, since NaN plus anything is NaN.
const addingHint = "an output starts as NaN, so a kernel that adds to its output needs `role: inout` and `values: 0`"

// measureAnswer finds the size of a right answer, which errors are relative to.
func (p *problem) measureAnswer(o *output) {
	right := o.right
	sums := p.collect(2, func() {
		p.sweep(p.stream, "energy", right.Count, right.at, typeNumber(right.Type), right.Count, p.results)
	})
	o.energy = math.Float64frombits(sums[0])
	o.finite = math.Float64frombits(sums[1])
	if o.finite > 0 || right.Count == 0 {
		return
	}
	if right.Role == plan.Output {
		check(fmt.Errorf("the reference left no finite value in %s: %s", right.Name, addingHint))
	}
	check(fmt.Errorf("the reference left no finite value in %s", right.Name))
}

func (p *problem) enqueueComparison(o output, result cuda.Pointer) {
	b := p.buffers[o.name]
	typical := math.Sqrt(o.energy / max(o.finite, 1))
	p.sweep(p.stream, "compare", b.Count, b.at, typeNumber(b.Type), o.right.at, typeNumber(o.right.Type), b.Count,
		typical, p.method.ElementTolerances*b.Tolerance, result)
}

// judgeOutput returns an output's relative error, which is always finite, and what is wrong with it.
func (c *call) judgeOutput(o output, comparison []uint64) (relError float64, fault string) {
	b := c.buffers[o.name]
	if squares := math.Float64frombits(comparison[0]); squares != 0 {
		relError = math.Sqrt(squares / o.energy)
	}
	wrong := int64(comparison[1])
	where := fmt.Sprintf("%d of %d elements, the first at index %d", wrong, b.Count, ^comparison[2])
	switch {
	case math.IsNaN(relError) && wrong == b.Count && b.Role == plan.Output && c.verified.launches == 1:
		return 1, fmt.Sprintf("%s is unwritten, NaN or wrong in all %d elements (%s)", b.Name, b.Count, addingHint)
	case math.IsNaN(relError) || math.IsInf(relError, 0):
		return 1, fmt.Sprintf("%s is unwritten, NaN or wrong in %s", b.Name, where)
	case wrong > 0 && b.Tolerance == 0:
		return relError, fmt.Sprintf("%s is wrong in %s (it must be exact, unless it is given a `tolerance`)", b.Name, where)
	case wrong > 0:
		return relError, fmt.Sprintf("%s is wrong in %s (relative error %.3g)", b.Name, where, relError)
	case relError > b.Tolerance:
		return relError, fmt.Sprintf("%s has a relative error of %.3g, above the tolerance of %g", b.Name, relError, b.Tolerance)
	}
	return relError, ""
}
