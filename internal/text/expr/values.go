package expr

import (
	"cmp"
	"math"
	"slices"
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

// integer takes a boolean as 0 or 1, as Python does.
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
	// Integers are compared as they are, since large ones are not exact as floats.
	if x, ok := integer(a); ok {
		if y, ok := integer(b); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, okX := Float(a)
	y, okY := Float(b)
	return cmp.Compare(x, y), okX && okY
}
