// Package expr evaluates the part of Python's expression syntax that manifests and T1 files use.
// Nothing is executed: an expression can only compute a value, within fixed limits.
//
// Values are int64, float64, bool, string and []any.
package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxText  = 16 << 10 // bytes of one expression
	maxDepth = 100      // levels of nesting as written
	maxNodes = 50_000   // nodes once definitions are substituted
	maxItems = 100_000  // elements of a list, or bytes of a string
	maxSteps = 2_000_000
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
	value any
	args  []*Expr
	size  int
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
		if e.op == opFor && i != 1 {
			inner = slices.DeleteFunc(inner, func(n string) bool { return n == e.value })
		}
		names = append(names, inner...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// String returns text that parses to the same expression.
func (e *Expr) String() string { return e.text(0) }

func (e *Expr) text(outer int) string {
	own := precedence[e.op]
	var text string
	switch e.op {
	case opConst:
		if text = Literal(e.value); strings.HasPrefix(text, "-") {
			own = precedence[opNegate]
		}
	case opName:
		text = e.value.(string)
	case opError:
		text = "(1 // 0)"
	case opList:
		text = "[" + texts(e.args) + "]"
	case opIndex:
		text = e.args[0].text(atomic) + "[" + e.args[1].text(0) + "]"
	case opFor:
		text = fmt.Sprintf("[%s for %s in %s if %s]", e.args[0], e.value, e.args[1].text(2), e.args[2].text(2))
	case opIf:
		text = e.args[1].text(2) + " if " + e.args[0].text(2) + " else " + e.args[2].text(1)
	case opNegate:
		text = "-" + e.args[0].text(own)
	case "not":
		text = "not " + e.args[0].text(own)
	default:
		left := own
		if own == comparison || e.op == "**" {
			left++
		}
		if own == 0 {
			text = e.op + "(" + texts(e.args) + ")"
		} else {
			text = e.args[0].text(left) + " " + e.op + " " + e.args[1].text(own+1)
		}
	}
	if own > 0 && own < outer {
		return "(" + text + ")"
	}
	return text
}

func texts(list []*Expr) string {
	parts := make([]string, len(list))
	for i, e := range list {
		parts[i] = e.String()
	}
	return strings.Join(parts, ", ")
}

// Literal spells a value as an expression.
func Literal(v any) string {
	switch v := v.(type) {
	case string:
		return strconv.Quote(v)
	case float64:
		text := strconv.FormatFloat(v, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return text
	case []any:
		parts := make([]string, len(v))
		for i, item := range v {
			parts[i] = Literal(item)
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return fmt.Sprint(v)
}

// MarshalText implements encoding.TextMarshaler.
func (e *Expr) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Expr) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*e = *parsed
	}
	return err
}
