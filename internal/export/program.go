package export

import (
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/expr"
)

// node is one step of the header's tuna_eval. A, B and C number other nodes.
type node struct {
	Op      string
	A, B, C int
	Number  float64
	Text    string
	textual bool // its value may be a string
}

// program holds expressions as a table of nodes, in which equal parts are stored once.
type program struct {
	Nodes []node
	index map[node]int
	names map[string]int // the node of each variable
	err   error          // the first expression that the header cannot hold
}

var binaryOps = map[string]string{
	"+": "ADD", "-": "SUB", "*": "MUL", "/": "DIV", "//": "FLOOR_DIV", "%": "MOD", "<": "LESS", "<=": "AT_MOST", "==": "EQUAL",
	"&": "BIT_AND", "|": "BIT_OR", "^": "BIT_XOR", "<<": "SHIFT_LEFT", ">>": "SHIFT_RIGHT", "and": "AND", "or": "OR", "min": "MIN", "max": "MAX",
}

func (p *program) add(n node) int {
	if _, known := p.index[n]; !known {
		p.index[n], p.Nodes = len(p.Nodes), append(p.Nodes, n)
	}
	return p.index[n]
}

func (p *program) number(v float64) int { return p.add(node{Op: "NUMBER", Number: v}) }

func (p *program) refuse(format string, args ...any) int {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	return p.number(0)
}

func (p *program) apply(op string, a, b int) int {
	textual := p.Nodes[a].textual || p.Nodes[b].textual
	if textual && op != "==" && op != "and" && op != "or" {
		return p.refuse("%s of text must not depend on the dimensions or the card", op)
	}
	return p.add(node{Op: binaryOps[op], A: a, B: b, textual: textual && op != "=="})
}

func (p *program) choose(condition, then, otherwise int) int {
	return p.add(node{Op: "IF", A: condition, B: then, C: otherwise, textual: p.Nodes[then].textual || p.Nodes[otherwise].textual})
}

func (p *program) not(a int) int    { return p.choose(a, p.number(0), p.number(1)) }
func (p *program) negate(a int) int { return p.apply("-", p.number(0), a) }

func (p *program) ceilDiv(a, b int) int { return p.negate(p.apply("//", p.negate(a), b)) }

// reduce joins items by an operator. With no items its value is empty.
func (p *program) reduce(op string, empty float64, items []int) int {
	if len(items) == 0 {
		return p.number(empty)
	} else if len(items) == 1 {
		return items[0]
	}
	half := len(items) / 2 // a balanced tree keeps the evaluation shallow
	return p.apply(op, p.reduce(op, empty, items[:half]), p.reduce(op, empty, items[half:]))
}

// compile returns the node of an expression, which must already be folded.
func (p *program) compile(e *expr.Expr) int {
	tree, err := e.Tree()
	if err != nil {
		return p.refuse("%w", err)
	}
	return p.tree(tree)
}

func (p *program) trees(trees []any) []int {
	nodes := make([]int, len(trees))
	for i, t := range trees {
		nodes[i] = p.tree(t)
	}
	return nodes
}

func (p *program) tree(t any) int {
	switch t := t.(type) {
	case string:
		if n, ok := p.names[t]; ok {
			return n
		}
		return p.refuse("%s has no value", t)
	case []any:
		op, args := t[0].(string), t[1:]
		switch {
		case op == "text":
			return p.add(node{Op: "TEXT", Text: args[0].(string), textual: true})
		case op == "in" || op == "at" || len(args) == 1 && slices.Contains([]string{"min", "max", "sum", "len", "any", "all"}, op):
			return p.ofList(op, args)
		}
		return p.operation(op, p.trees(args))
	}
	v, _ := expr.Float(t)
	return p.number(v)
}

func (p *program) operation(op string, v []int) int {
	zero, one := p.number(0), p.number(1)
	switch signature := fmt.Sprintf("%s/%d", op, len(v)); signature {
	case "if/3":
		return p.choose(v[0], v[1], v[2])
	case "not/1":
		return p.not(v[0])
	case "neg/1":
		return p.negate(v[0])
	case "!=/2":
		return p.not(p.apply("==", v[0], v[1]))
	case ">/2", ">=/2":
		return p.apply("<"+op[1:], v[1], v[0])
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

// ofList compiles an operation on a list that is written out.
func (p *program) ofList(op string, args []any) int {
	place := 0
	if op == "in" {
		place = 1
	}
	list, _ := args[place].([]any)
	if len(list) == 0 || list[0] != "[]" {
		return p.refuse("the length of the list in %q must not depend on the dimensions or the card", op)
	}
	items := p.trees(list[1:])
	switch op {
	case "in":
		sought := p.tree(args[0])
		for i, item := range items {
			items[i] = p.apply("==", sought, item)
		}
		return p.reduce("or", 0, items)
	case "at":
		index, result := p.tree(args[1]), p.apply("/", p.number(1), p.number(0))
		for i, item := range items {
			here := p.apply("or", p.apply("==", index, p.number(float64(i))), p.apply("==", index, p.number(float64(i-len(items)))))
			result = p.choose(here, item, result)
		}
		return result
	case "len":
		return p.number(float64(len(items)))
	case "sum":
		return p.reduce("+", 0, items)
	case "any":
		return p.not(p.not(p.reduce("or", 0, items)))
	case "all":
		return p.not(p.not(p.reduce("and", 1, items)))
	}
	return p.reduce(op, 0, items)
}
