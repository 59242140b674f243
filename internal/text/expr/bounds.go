package expr

import "slices"

// Variable is a name and the values that it may take.
type Variable struct {
	Name   string
	Values []any
}

// Verdict is what is known of a condition over many choices of its variables.
type Verdict int

// A condition that cannot be evaluated does not hold.
const (
	Undecided Verdict = iota
	NeverHolds
	AlwaysHolds
)

// bounder bounds an expression, where variable i takes its values from index low[i] to high[i].
type bounder func(low, high []int) interval

// Judge returns a function that decides a condition for many choices at once: those in which
// variable i has its values from index low[i] to high[i]. It is never wrong, but is often undecided,
// even of one choice. It is not safe for concurrent use.
func Judge(condition *Expr, variables []Variable) func(low, high []int) Verdict {
	bounds := newBounder(condition, variables)
	return func(low, high []int) Verdict {
		switch result := bounds(low, high); {
		case !result.canBeTrue():
			return NeverHolds
		case !result.canBeFalse() && !result.mayFail:
			return AlwaysHolds
		}
		return Undecided
	}
}

func newBounder(e *Expr, variables []Variable) bounder {
	if !isNumeric(e, variables) {
		return exactBounder(e, variables)
	}
	operands := operandsOf(e)
	parts := make([]bounder, len(operands))
	for i, operand := range operands {
		parts[i] = newBounder(operand, variables)
	}
	zero := constantBounder(int64(0))
	switch e.op {
	case opConst:
		return constantBounder(e.value)
	case opName:
		return variableBounder(variables, variableIndex(variables, e.value))
	case opNegate:
		return combined("-", zero, parts[0])
	case "not":
		return negated(parts[0])
	case "sum":
		return combined("+", append(slices.Clip(parts), zero)...)
	case opIf:
		return chosen(parts[0], parts[1], parts[2])
	case "and", "or":
		return shortCircuit(e.op, parts[0], parts[1])
	}
	return combined(e.op, parts...)
}

// isNumeric reports whether intervals suit e's operator, and the constants and variables that it
// takes directly.
func isNumeric(e *Expr, variables []Variable) bool {
	switch e.op {
	case opConst:
		_, isNumber := Float(e.value)
		return isNumber
	case opName:
		i := variableIndex(variables, e.value)
		return i >= 0 && !slices.ContainsFunc(variables[i].Values, func(v any) bool { return !isNumeric(Const(v), nil) })
	case opNegate, "not", opIf, "and", "or":
		return true
	}
	operands := operandsOf(e)
	for _, operand := range operands {
		if isLeaf := operand.op == opConst || operand.op == opName; isLeaf && !isNumeric(operand, variables) {
			return false
		}
	}
	switch e.op {
	case "sum":
		return takesList(e) && len(operands) >= 2
	case "min", "max":
		return len(operands) >= 2
	}
	return intervalOperators[e.op] != nil && len(e.args) == 2
}

func takesList(e *Expr) bool { return len(e.args) == 1 && e.args[0].op == opList }

// operandsOf returns e's arguments, or the items of the list that sum, min or max is given.
func operandsOf(e *Expr) []*Expr {
	if takesList(e) && (e.op == "sum" || e.op == "min" || e.op == "max") {
		return e.args[0].args
	}
	return e.args
}

func variableIndex(variables []Variable, name any) int {
	return slices.IndexFunc(variables, func(v Variable) bool { return v.Name == name })
}

func constantBounder(v any) bounder {
	result := intervalOf(v)
	return func(_, _ []int) interval { return result }
}

func variableBounder(variables []Variable, i int) bounder {
	var values []interval
	ascending := true
	for j, v := range variables[i].Values {
		values = append(values, intervalOf(v))
		ascending = ascending && values[j].whole && !values[j].mayFail && (j == 0 || values[j-1].low <= values[j].low)
	}
	if ascending {
		return func(low, high []int) interval {
			return interval{low: values[low[i]].low, high: values[high[i]].high, whole: true}
		}
	}
	return func(low, high []int) interval {
		result := values[low[i]]
		for _, value := range values[low[i]+1 : high[i]+1] {
			result = union(result, value)
		}
		return result
	}
}

// combined applies an operator from left to right.
func combined(op string, parts ...bounder) bounder {
	apply := intervalOperators[op]
	return func(low, high []int) interval {
		result := parts[0](low, high)
		for _, part := range parts[1:] {
			result = apply(result, part(low, high))
		}
		return result
	}
}

func negated(part bounder) bounder {
	return func(low, high []int) interval {
		a := part(low, high)
		return comparisonOf(a.canBeTrue(), a.canBeFalse(), a, a)
	}
}

// chosen bounds `then if test else otherwise`.
func chosen(test, then, otherwise bounder) bounder {
	return func(low, high []int) (result interval) {
		condition := test(low, high)
		switch {
		case !condition.canBeFalse():
			result = then(low, high)
		case !condition.canBeTrue():
			result = otherwise(low, high)
		default:
			result = union(then(low, high), otherwise(low, high))
		}
		result.mayFail = result.mayFail || condition.mayFail
		return result
	}
}

// shortCircuit bounds `and` or `or`, whose value is that of the operand that decides it.
func shortCircuit(op string, left, right bounder) bounder {
	return func(low, high []int) interval {
		a := left(low, high)
		canStop, canGoOn := a.canBeTrue(), a.canBeFalse()
		if op == "and" {
			canStop, canGoOn = canGoOn, canStop
		}
		if !canGoOn {
			return a
		}
		result := right(low, high)
		result.mayFail = result.mayFail || a.mayFail
		if !canStop {
			return result
		}
		if op == "and" {
			a.low, a.high = 0, 0 // it stops only at a false value
		}
		return union(a, result)
	}
}

// exactBounder evaluates e once all its variables are fixed, and knows nothing of it until then. It
// remembers its last answer, since a search changes one variable at a time.
func exactBounder(e *Expr, variables []Variable) bounder {
	var reads []int
	for _, name := range e.Names() {
		if i := variableIndex(variables, name); i >= 0 {
			reads = append(reads, i)
		}
	}
	scope := &Scope{Values: map[string]any{}}
	var lastChoice []int
	last := unknown
	return func(low, high []int) interval {
		if slices.ContainsFunc(reads, func(i int) bool { return low[i] != high[i] }) {
			return unknown
		}
		if lastChoice != nil && !slices.ContainsFunc(reads, func(i int) bool { return low[i] != lastChoice[i] }) {
			return last
		}
		for _, i := range reads {
			scope.Values[variables[i].Name] = variables[i].Values[low[i]]
		}
		lastChoice = append(lastChoice[:0], low...)
		last = unknown
		if v, err := scope.Eval(e); err == nil {
			last = intervalOf(v)
		}
		return last
	}
}
