package expr

import (
	"errors"
	"math"
	"slices"
)

type function func(args []any) (any, error)

// errArguments is how a function refuses its arguments. Its caller then names both.
var errArguments = errors.New("unsuitable arguments")

var functions = map[string]function{
	"min":      extreme(-1),
	"max":      extreme(1),
	"range":    numbersInRange,
	"ceil_div": ceilDivide,
	"abs":      absolute,
	"int":      rounding(math.Trunc),
	"ceil":     rounding(math.Ceil),
	"floor":    rounding(math.Floor),
	"list":     ofList(func(list []any) (any, error) { return list, nil }),
	"len":      ofList(func(list []any) (any, error) { return int64(len(list)), nil }),
	"any":      ofList(func(list []any) (any, error) { return slices.ContainsFunc(list, Truth), nil }),
	"all":      ofList(allTrue),
	"sum":      ofList(sum),
}

// ofList makes a function whose one argument is a list.
func ofList(f func(list []any) (any, error)) function {
	return func(args []any) (any, error) {
		if len(args) != 1 {
			return nil, errArguments
		}
		list, ok := args[0].([]any)
		if !ok {
			return nil, errArguments
		}
		return f(list)
	}
}

func allTrue(list []any) (any, error) {
	return !slices.ContainsFunc(list, func(v any) bool { return !Truth(v) }), nil
}

func sum(list []any) (total any, err error) {
	total = int64(0)
	for _, v := range list {
		total, err = arithmetic("+", total, v)
		if err != nil {
			return nil, err
		}
	}
	return total, nil
}

// ceilDivide is -(-a // b).
func ceilDivide(args []any) (any, error) {
	if len(args) != 2 {
		return nil, errArguments
	}
	negative, err := negate(args[0])
	if err != nil {
		return nil, err
	}
	quotient, err := arithmetic("//", negative, args[1])
	if err != nil {
		return nil, err
	}
	return negate(quotient)
}

func absolute(args []any) (any, error) {
	if len(args) != 1 {
		return nil, errArguments
	}
	if x, ok := args[0].(float64); ok {
		return math.Abs(x), nil
	}
	i, ok := integer(args[0])
	if !ok {
		return nil, errArguments
	}
	if i < 0 {
		return negate(i)
	}
	return i, nil
}

// rounding makes a function that turns a number into an integer.
func rounding(round func(float64) float64) function {
	return func(args []any) (any, error) {
		if len(args) != 1 {
			return nil, errArguments
		}
		if i, ok := integer(args[0]); ok {
			return i, nil
		}
		x, ok := args[0].(float64)
		if !ok {
			return nil, errArguments
		}
		i, fits := Whole(round(x))
		if !fits {
			return nil, errOverflow
		}
		return i, nil
	}
}

// extreme makes min, for the sign -1, or max. Either takes one list, or several values.
func extreme(sign int) function {
	return func(args []any) (any, error) {
		if len(args) == 1 {
			args, _ = args[0].([]any)
		}
		if len(args) == 0 {
			return nil, errArguments
		}
		best := args[0]
		for _, v := range args[1:] {
			order, ok := Compare(v, best)
			if !ok {
				return nil, errArguments
			}
			if order == sign {
				best = v
			}
		}
		return best, nil
	}
}

// numbersInRange is range(stop) or range(start, stop[, step]), as a list.
func numbersInRange(args []any) (any, error) {
	if len(args) == 0 || len(args) > 3 {
		return nil, errArguments
	}
	if len(args) == 1 {
		args = []any{int64(0), args[0]}
	}
	bounds := []int64{0, 0, 1}
	for i, arg := range args {
		bound, ok := integer(arg)
		if !ok {
			return nil, errArguments
		}
		bounds[i] = bound
	}
	start, stop, step := bounds[0], bounds[1], bounds[2]
	if step == 0 {
		return nil, errArguments
	}
	count := math.Ceil((float64(stop) - float64(start)) / float64(step)) // in floats, which cannot overflow
	if count > maxItems {
		return nil, errTooLong
	}
	list := []any{}
	for i := range int64(max(count, 0)) {
		list = append(list, start+i*step)
	}
	return list, nil
}
