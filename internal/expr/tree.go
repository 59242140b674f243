package expr

import "fmt"

// Tree returns e in a form that other languages evaluate without a parser: a number, a boolean, a
// variable's name, or [operator, operands...]. ["[]", ...] is a list and ["text", s] a string.
func (e *Expr) Tree() (any, error) {
	switch e.op {
	case opName:
		return e.value, nil
	case opError:
		return []any{"//", int64(1), int64(0)}, nil
	case opFor, "range", "**":
		return nil, fmt.Errorf("%s cannot be exported: loops and powers must not depend on the dimensions", e)
	case opConst:
		if text, ok := e.value.(string); ok {
			return []any{"text", text}, nil
		}
		list, ok := e.value.([]any)
		if !ok {
			return e.value, nil
		}
		items := make([]*Expr, len(list))
		for i, v := range list {
			items[i] = Const(v)
		}
		e = List(items...)
	}
	tree := []any{e.op}
	for _, a := range e.args {
		branch, err := a.Tree()
		if err != nil {
			return nil, err
		}
		tree = append(tree, branch)
	}
	return tree, nil
}
