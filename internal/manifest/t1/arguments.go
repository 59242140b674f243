package t1

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

var types = map[string]plan.Type{
	"bool": "u8", "int": "i32",
	"int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64",
	"uint8": "u8", "uint16": "u16", "uint32": "u32", "uint64": "u64",
	"half": "f16", "float": "f32", "double": "f64",
}

var vector = regexp.MustCompile(`^(half|float|double)(2|4|8|16)$`)

// Type returns a type's element, or "" if it is unknown, and how many of them a vector such as float4 has.
func Type(name string) (element plan.Type, width int64) {
	match := vector.FindStringSubmatch(name)
	if match == nil {
		return types[name], 1
	}
	width, _ = strconv.ParseInt(match[2], 10, 64)
	return types[match[1]], width
}

// Size takes the parameters out of a buffer's size, since all configs share the buffer. Each
// stands for the list of its values, as in max(PAD), or where that makes no sense for its largest.
func Size(r *rules.Rules, size *expr.Expr) *expr.Expr {
	problem := rules.Values{}
	for _, d := range r.Dimensions {
		problem[d.Name] = d.Default
	}
	parameters := rules.Values{}
	for _, p := range r.Parameters {
		parameters[p.Name] = []any(p.Values)
	}
	if _, err := r.Scope(problem, nil, parameters).Int(size); err != nil {
		for _, p := range r.Parameters {
			parameters[p.Name] = largest(p.Values)
		}
	}
	scope := &expr.Scope{Values: parameters}
	return scope.Fold(size)
}

func largest(values []any) any {
	return slices.MaxFunc(values, func(a, b any) int {
		sign, _ := expr.Compare(a, b)
		return sign
	})
}
