package manifest

import (
	"errors"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// formula is an expression that knows where it was written. The zero formula is absent.
type formula struct {
	*expr.Expr
	at yamlnode.Node
}

func constant(v any, at yamlnode.Node) formula { return formula{Expr: expr.Const(v), at: at} }

func (f formula) absent() bool { return f.Expr == nil }

// or returns the formula's expression, or a constant if it is absent.
func (f formula) or(fallback int64) *expr.Expr {
	if f.absent() {
		return expr.Const(fallback)
	}
	return f.Expr
}

// expression parses a value, or a YAML list of them.
func (l *loader) expression(n yamlnode.Node) *expr.Expr {
	if n.IsList() {
		var items []*expr.Expr
		for _, item := range n.Phrases() {
			items = append(items, l.expression(item))
		}
		return expr.List(items...)
	}
	e, err := expr.Parse(l.text(n))
	if syntax, ok := errors.AsType[*expr.SyntaxError](err); ok {
		l.keep(input.Errorf("%s: %s", n.Where(syntax.Column-1), syntax.Reason))
		return expr.Const(false)
	}
	return e
}

// formula reads an expression that may be absent. Its names are checked once all are declared.
func (l *loader) formula(n yamlnode.Node) formula {
	if n.Absent() {
		return formula{}
	}
	f := formula{Expr: l.expression(n), at: n}
	l.formulas = append(l.formulas, f)
	return f
}

// fixedFormula reads a formula that all configs share.
func (l *loader) fixedFormula(n yamlnode.Node) formula {
	f := l.formula(n)
	l.fixed = append(l.fixed, f)
	return f
}

func (l *loader) requiredFormula(f yamlnode.Field) formula {
	if f.Value.Absent() {
		l.fail(f.Key, "%s has no value", f.Name)
	}
	return l.formula(f.Value)
}

// wordOrFormula reads one of words as itself, so that it needs no quotes, and anything else as an expression.
func (l *loader) wordOrFormula(n yamlnode.Node, words []any) formula {
	if n.Absent() || n.IsList() {
		return l.formula(n)
	}
	text := l.text(n)
	typed := rules.Scalar(text)
	i := rules.Match(words, typed)
	if i < 0 {
		return l.formula(n)
	}
	// A word in another case gives way to a name that is spelt exactly so.
	if words[i] != typed && slices.Contains(l.names, text) {
		return l.formula(n)
	}
	return constant(words[i], n)
}

// values reads what a parameter or attribute can be: a list of literals, or an expression that gives
// one. Repeats are dropped. The result is never empty, even after a mistake.
func (l *loader) values(n yamlnode.Node) []any {
	var distinct []any
	seen := map[string]bool{}
	for _, v := range l.writtenValues(n) {
		if _, nested := v.([]any); nested {
			l.fail(n, "a value must be a number, a boolean or a string")
		}
		spelling := rules.Spell(v)
		if !seen[spelling] {
			distinct = append(distinct, v)
		}
		seen[spelling] = true
	}
	if len(distinct) == 0 {
		l.fail(n, "there are no values")
		return []any{false}
	}
	return distinct
}

func (l *loader) writtenValues(n yamlnode.Node) []any {
	if !n.IsList() {
		return l.evaluateList(l.expression(n), n)
	}
	var list []any
	for _, item := range n.Phrases() {
		list = append(list, l.literals(item)...)
	}
	return list
}

// literals reads one item of a list of values. Arithmetic and comprehensions are worked out, and
// other text, such as the name of a C++ type, stays as it is.
func (l *loader) literals(n yamlnode.Node) []any {
	if n.Absent() {
		l.fail(n, "a value is missing")
	}
	literal := rules.Scalar(l.text(n))
	text, isText := literal.(string)
	if !isText {
		return []any{literal}
	}
	// YAML has taken the brackets of [2**i for i in range(4)], so they are put back.
	e, err := expr.Parse("[" + text + "]")
	if err != nil || len(e.Names()) > 0 {
		return []any{text}
	}
	return l.evaluateList(e, n)
}

// evaluateList works out an expression that has no names. A single value is a list of one.
func (l *loader) evaluateList(e *expr.Expr, at yamlnode.Node) []any {
	v, err := new(expr.Scope).Eval(e)
	if err != nil {
		l.fail(at, "%w", err)
		return nil
	}
	return asList(v)
}

func asList(v any) []any {
	if list, ok := v.([]any); ok {
		return list
	}
	return []any{v}
}
