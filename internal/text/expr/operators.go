package expr

import (
	"errors"
	"fmt"
	"strings"
)

var (
	errZeroDivision = errors.New("division by zero")
	errOverflow     = errors.New("the number is too large")
	errTooSlow      = errors.New("the expression takes too long to evaluate")
	errTooLong      = fmt.Errorf("a list or string is longer than %d", maxItems)
)

// compute applies an operator or function to values.
func compute(op string, args []any) (any, error) {
	switch op {
	case opList:
		return args, nil
	case "not":
		return !Truth(args[0]), nil
	case opNegate:
		return negate(args[0])
	case "==":
		return Equal(args[0], args[1]), nil
	case "!=":
		return !Equal(args[0], args[1]), nil
	case "<", "<=", ">", ">=":
		return ordered(op, args[0], args[1])
	case "in":
		return within(args[0], args[1])
	case opIndex:
		return elementAt(args[0], args[1])
	}
	if _, isOperator := precedence[op]; isOperator {
		return arithmetic(op, args[0], args[1])
	}
	result, err := functions[op](args)
	if errors.Is(err, errArguments) {
		return nil, misuse(op, args...)
	}
	return result, err
}

func negate(v any) (any, error) { return arithmetic("-", int64(0), v) }

func ordered(op string, a, b any) (any, error) {
	sign, ok := Compare(a, b)
	if !ok {
		return nil, misuse(op, a, b)
	}
	switch op {
	case "<":
		return sign < 0, nil
	case "<=":
		return sign <= 0, nil
	case ">":
		return sign > 0, nil
	}
	return sign >= 0, nil
}

func within(part, whole any) (any, error) {
	switch whole := whole.(type) {
	case []any:
		return Index(whole, part) >= 0, nil
	case string:
		if text, ok := part.(string); ok {
			return strings.Contains(whole, text), nil
		}
	}
	return nil, misuse("in", part, whole)
}

// elementAt counts a negative index from the end.
func elementAt(v, index any) (any, error) {
	list, _ := v.([]any)
	i, ok := integer(index)
	if i < 0 {
		i += int64(len(list))
	}
	if !ok || i < 0 || i >= int64(len(list)) {
		return nil, fmt.Errorf("%.60s has no element %.20s", Literal(v), Literal(index))
	}
	return list[i], nil
}

func misuse(op string, v ...any) error { return fmt.Errorf("cannot apply %s to %.80s", op, Literal(v)) }
