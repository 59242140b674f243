package expr

import (
	"math"
	"slices"
)

// arithmetic applies an operator that is neither logic nor a comparison.
func arithmetic(op string, a, b any) (any, error) {
	x, aIsNumber := Float(a)
	y, bIsNumber := Float(b)
	divides := op == "/" || op == "//" || op == "%"
	inverts := op == "**" && y < 0
	if divides && bIsNumber && y == 0 || inverts && aIsNumber && x == 0 {
		return nil, errZeroDivision
	}
	if !aIsNumber || !bIsNumber {
		return onSequences(op, a, b)
	}
	i, aIsInteger := integer(a)
	j, bIsInteger := integer(b)
	if aIsInteger && bIsInteger && op != "/" && !inverts {
		return onIntegers(op, i, j)
	}
	result, ok := onFloats(op, x, y)
	if !ok {
		return nil, misuse(op, a, b)
	}
	if math.IsInf(result, 0) || math.IsNaN(result) {
		return nil, errOverflow
	}
	return result, nil
}

// onSequences joins two strings or two lists, or repeats a list.
func onSequences(op string, a, b any) (any, error) {
	switch a := a.(type) {
	case string:
		if text, ok := b.(string); ok && op == "+" {
			return a + text, nil
		}
	case []any:
		if list, ok := b.([]any); ok && op == "+" {
			return append(slices.Clip(a), list...), nil
		}
		if times, ok := integer(b); ok && op == "*" {
			return repeat(a, times)
		}
	}
	return nil, misuse(op, a, b)
}

func repeat(list []any, times int64) (any, error) {
	if float64(len(list))*float64(times) > maxItems {
		return nil, errTooLong
	}
	times = min(max(times, 0), maxItems) // an empty list passes the test above with any count
	return slices.Repeat(list, int(times)), nil
}

// onFloats reports false for the operators on bits.
func onFloats(op string, x, y float64) (float64, bool) {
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
		return math.Round((x - floatRemainder(x, y)) / y), true
	case "**":
		return math.Pow(x, y), true
	case "%":
		return floatRemainder(x, y), true
	}
	return 0, false
}

// floatRemainder has the divisor's sign, as in Python. Go's has the dividend's.
func floatRemainder(x, y float64) float64 {
	remainder := math.Mod(x, y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		return remainder + y
	}
	return remainder
}

func onIntegers(op string, i, j int64) (any, error) {
	// The same sum in floats shows whether the exact one fits.
	if estimate, _ := onFloats(op, float64(i), float64(j)); math.Abs(estimate) >= 1<<63 {
		return nil, errOverflow
	}
	switch op {
	case "+":
		return i + j, nil
	case "-":
		return i - j, nil
	case "*":
		return i * j, nil
	case "//":
		return floorDivide(i, j), nil
	case "%":
		return i - j*floorDivide(i, j), nil
	case "**":
		return power(i, j), nil
	case "&":
		return i & j, nil
	case "|":
		return i | j, nil
	case "^":
		return i ^ j, nil
	}
	// Only the shifts are left.
	if j < 0 || j > 62 {
		return nil, misuse(op, i, j)
	}
	if op == ">>" {
		return i >> j, nil
	}
	return onIntegers("*", i, 1<<j)
}

// floorDivide rounds down, as Python does. Go rounds towards zero.
func floorDivide(i, j int64) int64 {
	if i%j != 0 && (i < 0) != (j < 0) {
		return i/j - 1
	}
	return i / j
}

// power works by squaring, since 1 ** j fits for any j.
func power(base, exponent int64) int64 {
	result := int64(1)
	for ; exponent > 0; exponent /= 2 {
		if exponent%2 == 1 {
			result *= base
		}
		base *= base
	}
	return result
}
