package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

var (
	errZeroDivision = errors.New("division by zero")
	errOverflow     = errors.New("the number is too large")
	errTooSlow      = errors.New("the expression takes too long to evaluate")
	errTooLong      = fmt.Errorf("a list or string is longer than %d", maxItems)
)

// Truth is Python's bool(v).
func Truth(v any) bool {
	switch v := v.(type) {
	case string:
		return v != ""
	case []any:
		return len(v) > 0
	}
	f, _ := Float(v)
	return f != 0
}

func integer(v any) (int64, bool) {
	if b, ok := v.(bool); ok {
		if b {
			return 1, true
		}
		return 0, true
	}
	i, ok := v.(int64)
	return i, ok
}

// Float returns a number or boolean as a float.
func Float(v any) (float64, bool) {
	if i, ok := integer(v); ok {
		return float64(i), true
	}
	f, ok := v.(float64)
	return f, ok
}

// Whole returns a number with no fraction, or a boolean, as an integer.
func Whole(v any) (int64, bool) {
	if f, ok := v.(float64); ok {
		return int64(f), f == math.Trunc(f) && math.Abs(f) < 1<<63
	}
	return integer(v)
}

// Equal is Python's ==.
func Equal(a, b any) bool {
	if x, ok := a.([]any); ok {
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, Equal)
	}
	sign, ok := Compare(a, b)
	return ok && sign == 0
}

// Index returns the place of v in list, or -1.
func Index(list []any, v any) int {
	return slices.IndexFunc(list, func(item any) bool { return Equal(item, v) })
}

// Compare orders two numbers or two strings.
func Compare(a, b any) (int, bool) {
	if x, ok := a.(string); ok {
		y, ok := b.(string)
		return cmp.Compare(x, y), ok
	}
	if x, ok := integer(a); ok {
		if y, ok := integer(b); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, okX := Float(a)
	y, okY := Float(b)
	return cmp.Compare(x, y), okX && okY
}

func compute(op string, v []any) (any, error) {
	switch op {
	case opList:
		return v, nil
	case "not":
		return !Truth(v[0]), nil
	case opNegate:
		return arithmetic("-", int64(0), v[0])
	case "==", "!=":
		return Equal(v[0], v[1]) == (op == "=="), nil
	case "<", "<=", ">", ">=":
		sign, ok := Compare(v[0], v[1])
		if !ok {
			return nil, misuse(op, v...)
		}
		return sign == 0 && len(op) == 2 || sign < 0 && op[0] == '<' || sign > 0 && op[0] == '>', nil
	case "in":
		part, isText := v[0].(string)
		if text, ok := v[1].(string); ok && isText {
			return strings.Contains(text, part), nil
		}
		list, ok := v[1].([]any)
		if !ok {
			return nil, misuse(op, v...)
		}
		return Index(list, v[0]) >= 0, nil
	case opIndex:
		list, _ := v[0].([]any)
		i, ok := integer(v[1])
		if i < 0 {
			i += int64(len(list))
		}
		if !ok || i < 0 || i >= int64(len(list)) {
			return nil, fmt.Errorf("%.60s has no element %.20s", Literal(v[0]), Literal(v[1]))
		}
		return list[i], nil
	}
	if precedence[op] > 0 {
		return arithmetic(op, v[0], v[1])
	}
	result, err := functions[op](v)
	if result == nil && err == nil {
		err = misuse(op, v...)
	}
	return result, err
}

func misuse(op string, v ...any) error { return fmt.Errorf("cannot apply %s to %.80s", op, Literal(v)) }

func arithmetic(op string, a, b any) (any, error) {
	i, okI := integer(a)
	j, okJ := integer(b)
	x, okX := Float(a)
	y, okY := Float(b)
	switch {
	case okY && y == 0 && (op == "/" || op == "//" || op == "%"), okX && x == 0 && op == "**" && y < 0:
		return nil, errZeroDivision
	case okI && okJ && op != "/" && (op != "**" || j >= 0):
		return integers(op, i, j)
	case okX && okY:
		if f, ok := floats(op, x, y); ok && (math.IsInf(f, 0) || math.IsNaN(f)) {
			return nil, errOverflow
		} else if ok {
			return f, nil
		}
	case op == "*" && okJ:
		if list, ok := a.([]any); ok && float64(len(list))*y > maxItems {
			return nil, errTooLong
		} else if ok {
			return slices.Repeat(list, int(min(max(j, 0), maxItems))), nil
		}
	case op == "+":
		if s, ok := a.(string); ok {
			if t, ok := b.(string); ok {
				return s + t, nil
			}
		}
		if s, ok := a.([]any); ok {
			if t, ok := b.([]any); ok {
				return append(slices.Clip(s), t...), nil
			}
		}
	}
	return nil, misuse(op, a, b)
}

func floats(op string, x, y float64) (float64, bool) {
	switch op {
	case "+":
		return x + y, true
	case "-":
		return x - y, true
	case "*":
		return x * y, true
	case "/":
		return x / y, true
	case "//":
		r, _ := floats("%", x, y)
		return math.Round((x - r) / y), true
	case "**":
		return math.Pow(x, y), true
	case "%":
		r := math.Mod(x, y)
		if r != 0 && r < 0 != (y < 0) {
			r += y
		}
		return r, true
	}
	return 0, false
}

func integers(op string, i, j int64) (any, error) {
	// The same sum in floats shows whether the exact one fits.
	if estimate, _ := floats(op, float64(i), float64(j)); math.Abs(estimate) >= 1<<63 {
		return nil, errOverflow
	}
	switch op {
	case "+":
		return i + j, nil
	case "-":
		return i - j, nil
	case "*":
		return i * j, nil
	case "//", "%":
		q, r := i/j, i%j
		if r != 0 && r < 0 != (j < 0) {
			q, r = q-1, r+j
		}
		if op == "%" {
			return r, nil
		}
		return q, nil
	case "**":
		result := int64(1)
		for ; j > 0; i, j = i*i, j/2 {
			if j%2 == 1 {
				result *= i
			}
		}
		return result, nil
	case "&":
		return i & j, nil
	case "|":
		return i | j, nil
	case "^":
		return i ^ j, nil
	}
	if j < 0 || j > 62 {
		return nil, misuse(op, i, j)
	} else if op == ">>" {
		return i >> j, nil
	}
	return integers("*", i, 1<<j)
}
