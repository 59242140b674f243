package cheader

import "fmt"

// node is one step of the header's tuna_eval. A, B and C number other nodes.
type node struct {
	Op        string
	A, B, C   int
	Number    float64
	Text      string
	mayBeText bool
}

// program holds expressions as a table of nodes, in which equal parts are stored once. Its methods
// take and return places in that table.
type program struct {
	Nodes []node
	index map[node]int
	names map[string]int // the node of each variable
	err   error          // the first expression that the header cannot hold
}

// binaryOps are the operators that tuna_eval has. The rest are built from them, to keep the C short.
var binaryOps = map[string]string{
	"+": "ADD", "-": "SUB", "*": "MUL", "/": "DIV", "//": "FLOOR_DIV", "%": "MOD",
	"<": "LESS", "<=": "AT_MOST", "==": "EQUAL",
	"&": "BIT_AND", "|": "BIT_OR", "^": "BIT_XOR", "<<": "SHIFT_LEFT", ">>": "SHIFT_RIGHT",
	"and": "AND", "or": "OR", "min": "MIN", "max": "MAX",
}

func (p *program) add(n node) int {
	if _, known := p.index[n]; !known {
		p.index[n] = len(p.Nodes)
		p.Nodes = append(p.Nodes, n)
	}
	return p.index[n]
}

// refuse keeps the first error. It returns a harmless node, so that callers need not check each step.
func (p *program) refuse(format string, args ...any) int {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	return p.number(0)
}

func (p *program) number(v float64) int { return p.add(node{Op: "NUMBER", Number: v}) }

func (p *program) apply(op string, a, b int) int {
	ofText := p.Nodes[a].mayBeText || p.Nodes[b].mayBeText
	if ofText && op != "==" && op != "and" && op != "or" {
		return p.refuse("%s of text must not depend on the dimensions or the card", op)
	}
	return p.add(node{Op: binaryOps[op], A: a, B: b, mayBeText: ofText && op != "=="})
}

func (p *program) choose(condition, then, otherwise int) int {
	mayBeText := p.Nodes[then].mayBeText || p.Nodes[otherwise].mayBeText
	return p.add(node{Op: "IF", A: condition, B: then, C: otherwise, mayBeText: mayBeText})
}

func (p *program) not(a int) int { return p.choose(a, p.number(0), p.number(1)) }

func (p *program) truth(a int) int { return p.not(p.not(a)) }

func (p *program) negate(a int) int { return p.apply("-", p.number(0), a) }

func (p *program) ceilDiv(a, b int) int { return p.negate(p.apply("//", p.negate(a), b)) }

// reduce joins items by an operator. With no items its value is ifEmpty.
func (p *program) reduce(op string, ifEmpty float64, items []int) int {
	switch len(items) {
	case 0:
		return p.number(ifEmpty)
	case 1:
		return items[0]
	}
	half := len(items) / 2 // a balanced tree keeps the evaluation shallow
	return p.apply(op, p.reduce(op, ifEmpty, items[:half]), p.reduce(op, ifEmpty, items[half:]))
}
