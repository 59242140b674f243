package cheader

import (
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

// reductions take one list, or else (min and max) several numbers.
var reductions = []string{"min", "max", "sum", "len", "any", "all"}

// compile returns the node of an expression, which must already be folded.
func (p *program) compile(e *expr.Expr) int {
	tree, err := e.Tree()
	if err != nil {
		return p.refuse("%w", err)
	}
	return p.compileTree(tree)
}

func (p *program) compileTrees(trees []any) []int {
	nodes := make([]int, len(trees))
	for i, tree := range trees {
		nodes[i] = p.compileTree(tree)
	}
	return nodes
}

func (p *program) compileTree(tree any) int {
	switch tree := tree.(type) {
	case string:
		n, known := p.names[tree]
		if !known {
			return p.refuse("%s has no value", tree)
		}
		return n
	case []any:
		return p.compileCall(tree[0].(string), tree[1:])
	}
	v, _ := expr.Float(tree)
	return p.number(v)
}

func (p *program) compileCall(op string, args []any) int {
	switch {
	case op == "text":
		return p.add(node{Op: "TEXT", Text: args[0].(string), mayBeText: true})
	case op == "in":
		items := p.compileList(op, args[1])
		return p.contains(items, p.compileTree(args[0]))
	case op == "at":
		items := p.compileList(op, args[0])
		return p.itemAt(items, p.compileTree(args[1]))
	case len(args) == 1 && slices.Contains(reductions, op):
		return p.reduction(op, p.compileList(op, args[0]))
	}
	return p.operation(op, p.compileTrees(args))
}

// compileList returns the nodes of a list's items. The header has no lists, so it must be written out.
func (p *program) compileList(op string, tree any) []int {
	list, _ := tree.([]any)
	if len(list) == 0 || list[0] != "[]" {
		p.refuse("the length of the list in %q must not depend on the dimensions or the card", op)
		return nil
	}
	return p.compileTrees(list[1:])
}

func (p *program) operation(op string, v []int) int {
	zero := p.number(0)
	one := p.number(1)
	switch fmt.Sprintf("%s/%d", op, len(v)) {
	case "if/3":
		return p.choose(v[0], v[1], v[2])
	case "not/1":
		return p.not(v[0])
	case "neg/1":
		return p.negate(v[0])
	case "!=/2":
		return p.not(p.apply("==", v[0], v[1]))
	case ">/2":
		return p.apply("<", v[1], v[0])
	case ">=/2":
		return p.apply("<=", v[1], v[0])
	case "abs/1":
		return p.apply("max", v[0], p.negate(v[0]))
	case "floor/1":
		return p.apply("//", v[0], one)
	case "ceil/1":
		return p.ceilDiv(v[0], one)
	case "int/1":
		return p.choose(p.apply("<", v[0], zero), p.ceilDiv(v[0], one), p.apply("//", v[0], one))
	case "ceil_div/2":
		return p.ceilDiv(v[0], v[1])
	}
	if binaryOps[op] == "" || len(v) < 2 {
		return p.refuse("a list can only be searched, indexed or reduced, and here is %q of %d values", op, len(v))
	}
	return p.reduce(op, 0, v)
}

func (p *program) contains(items []int, sought int) int {
	var tests []int
	for _, item := range items {
		tests = append(tests, p.apply("==", sought, item))
	}
	return p.reduce("or", 0, tests)
}

// itemAt counts a negative index from the end, as Python does.
func (p *program) itemAt(items []int, index int) int {
	result := p.apply("/", p.number(1), p.number(0)) // an index out of range fails the query
	for i, item := range items {
		fromStart := p.apply("==", index, p.number(float64(i)))
		fromEnd := p.apply("==", index, p.number(float64(i-len(items))))
		result = p.choose(p.apply("or", fromStart, fromEnd), item, result)
	}
	return result
}

func (p *program) reduction(op string, items []int) int {
	switch op {
	case "len":
		return p.number(float64(len(items)))
	case "sum":
		return p.reduce("+", 0, items)
	case "any":
		return p.truth(p.reduce("or", 0, items))
	case "all":
		return p.truth(p.reduce("and", 1, items))
	}
	return p.reduce(op, 0, items)
}
