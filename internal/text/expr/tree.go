package expr

import "fmt"

// Tree returns e in a form that other languages evaluate without a parser: a number, a boolean, a
// variable's name, or [operator, operands...]. ["[]", ...] is a list and ["text", s] a string.
func (e *Expr) Tree() (any, error) {
	switch e.op {
	case opName:
		return e.value, nil
	case opError: // a division by zero fails in every language that reads trees
		return []any{"//", int64(1), int64(0)}, nil
	case opFor, "range", "**":
		return nil, fmt.Errorf("%s cannot be exported: loops and powers must not depend on the dimensions", e)
	case opConst:
		return constantTree(e.value), nil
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

func constantTree(v any) any {
	switch v := v.(type) {
	case string:
		return []any{"text", v}
	case []any:
		tree := []any{opList}
		for _, item := range v {
			tree = append(tree, constantTree(item))
		}
		return tree
	}
	return v
}
