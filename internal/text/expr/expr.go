// Package expr evaluates the part of Python's expression syntax that manifests and T1 files use.
// Nothing is executed: an expression can only compute a value, within fixed limits.
//
// Values are int64, float64, bool, string and []any.
package expr

import (
	"fmt"
	"slices"
)

const (
	maxText  = 16 << 10  // bytes of one expression
	maxDepth = 100       // levels of nesting as written
	maxNodes = 50_000    // nodes once definitions are substituted
	maxItems = 100_000   // elements of a list, or bytes of a string
	maxSteps = 2_000_000 // nodes and list elements that one evaluation visits
)

// Operators that are not spelt in the text. All others go by their symbol or function name.
const (
	opConst  = "const"
	opName   = "name"
	opError  = "error"
	opList   = "[]"
	opIndex  = "at"
	opNegate = "neg"
	opIf     = "if"  // condition, then, else
	opFor    = "for" // element, iterable, condition; value is the variable
)

// Expr is an immutable expression.
type Expr struct {
	op    string
	value any // a constant, a name, an error, or a comprehension's variable
	args  []*Expr
	size  int // to be held under maxNodes
}

// Const returns the expression whose value is v.
func Const(v any) *Expr { return &Expr{op: opConst, value: v} }

// Name returns the expression that refers to a variable.
func Name(name string) *Expr { return &Expr{op: opName, value: name} }

// List returns the expression [items...].
func List(items ...*Expr) *Expr { return Apply(opList, items...) }

// Apply returns an operator or function applied to args. "if" takes condition, then and else.
func Apply(op string, args ...*Expr) *Expr {
	e := &Expr{op: op, args: args, size: 1}
	for _, a := range args {
		e.size += a.size + 1
	}
	if e.size > maxNodes {
		// It keeps its size, so that whatever holds it is too large as well.
		return &Expr{op: opError, value: fmt.Errorf("the expression has more than %d parts", maxNodes), size: maxNodes}
	}
	return e
}

// failure returns an expression that is an error only if it is evaluated.
func failure(err error) *Expr { return &Expr{op: opError, value: err} }

// Value returns e's value, if it is a constant.
func (e *Expr) Value() (any, bool) { return e.value, e.op == opConst }

// Names returns the variables that e refers to, sorted.
func (e *Expr) Names() []string {
	if e.op == opName {
		return []string{e.value.(string)}
	}
	var names []string
	for i, a := range e.args {
		inner := a.Names()
		if e.op == opFor && i != 1 { // a comprehension binds its variable in all but the iterable
			inner = slices.DeleteFunc(inner, func(n string) bool { return n == e.value })
		}
		names = append(names, inner...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
