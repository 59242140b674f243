package expr

import (
	"math"
	"slices"
)

// A function returns nil, nil for arguments that it cannot take.
type function func(args []any) (any, error)

var functions = map[string]function{
	"min":   extreme(-1),
	"max":   extreme(1),
	"range": numbersInRange,
	"abs":   ofNumber(math.Abs, false),
	"int":   ofNumber(math.Trunc, true),
	"ceil":  ofNumber(math.Ceil, true),
	"floor": ofNumber(math.Floor, true),
	"list":  ofList(func(l []any) (any, error) { return l, nil }),
	"len":   ofList(func(l []any) (any, error) { return int64(len(l)), nil }),
	"any":   ofList(func(l []any) (any, error) { return slices.ContainsFunc(l, Truth), nil }),
	"all": ofList(func(l []any) (any, error) {
		return !slices.ContainsFunc(l, func(v any) bool { return !Truth(v) }), nil
	}),
	"sum": ofList(func(l []any) (total any, err error) {
		total = int64(0)
		for i := 0; i < len(l) && err == nil; i++ {
			total, err = arithmetic("+", total, l[i])
		}
		return total, err
	}),
	"ceil_div": func(args []any) (any, error) {
		if len(args) != 2 {
			return nil, nil
		}
		v, err := arithmetic("-", int64(0), args[0])
		if err == nil {
			v, err = arithmetic("//", v, args[1])
		}
		if err != nil {
			return nil, err
		}
		return arithmetic("-", int64(0), v)
	},
}

func ofList(f function) function {
	return func(args []any) (any, error) {
		if len(args) == 1 {
			if list, ok := args[0].([]any); ok {
				return f(list)
			}
		}
		return nil, nil
	}
}

func ofNumber(f func(float64) float64, rounds bool) function {
	return func(args []any) (any, error) {
		if len(args) != 1 {
			return nil, nil
		}
		x, ok := Float(args[0])
		if !ok {
			return nil, nil
		}
		if i, isInteger := integer(args[0]); isInteger && f(x) == x {
			return i, nil
		} else if isInteger {
			return arithmetic("-", int64(0), i)
		} else if !rounds {
			return f(x), nil
		}
		if i, fits := Whole(f(x)); fits {
			return i, nil
		}
		return nil, errOverflow
	}
}

func extreme(sign int) function {
	return func(args []any) (any, error) {
		if len(args) == 1 {
			args, _ = args[0].([]any)
		}
		var best any
		for i, v := range args {
			order, ok := Compare(v, best)
			if i > 0 && !ok {
				return nil, nil
			}
			if i == 0 || order == sign {
				best = v
			}
		}
		return best, nil
	}
}

func numbersInRange(args []any) (any, error) {
	bounds := []int64{0, 0, 1}
	if len(args) == 1 {
		args = []any{int64(0), args[0]}
	}
	if len(args) == 0 || len(args) > 3 {
		return nil, nil
	}
	for i, a := range args {
		var ok bool
		if bounds[i], ok = integer(a); !ok || bounds[2] == 0 {
			return nil, nil
		}
	}
	count := math.Ceil((float64(bounds[1]) - float64(bounds[0])) / float64(bounds[2]))
	if count > maxItems {
		return nil, errTooLong
	}
	list := []any{}
	for i := range int64(max(count, 0)) {
		list = append(list, bounds[0]+i*bounds[2])
	}
	return list, nil
}
