package t1

import "github.com/tuna-autotuner/tuna/internal/text/expr"

// Axis is what a file says of one of X, Y and Z.
type Axis struct {
	Problem  *expr.Expr   // its ProblemSize, or nil
	Local    *expr.Expr   // LocalSize
	Global   *expr.Expr   // GlobalSize
	Divisors []*expr.Expr // GridDiv
}

// Geometry is a launch. A file gives its grid as divisors of the problem's size, or as GlobalSize, which counts
// blocks in CUDA's convention and threads in OpenCL's.
type Geometry struct {
	Axes           []Axis
	DividesProblem bool
	CountsThreads  bool
}

// GridAndBlock returns each as a list.
func (g Geometry) GridAndBlock() (grid, block *expr.Expr) {
	var allBlocks, allThreads []*expr.Expr
	for _, axis := range g.Axes {
		blocks := axis.Global
		if g.DividesProblem && axis.Problem != nil {
			blocks = expr.Apply("ceil_div", axis.Problem, axis.covered())
		} else if g.CountsThreads {
			blocks = expr.Apply("ceil_div", blocks, axis.Local)
		}
		allBlocks = append(allBlocks, blocks)
		allThreads = append(allThreads, axis.Local)
	}
	return expr.List(allBlocks...), expr.List(allThreads...)
}

// covered returns how much of the axis one block covers: the product of its divisors, or else its threads.
func (a Axis) covered() *expr.Expr {
	if len(a.Divisors) == 0 {
		return a.Local
	}
	product := expr.Const(int64(1))
	for _, divisor := range a.Divisors {
		product = expr.Apply("*", product, divisor)
	}
	return product
}
