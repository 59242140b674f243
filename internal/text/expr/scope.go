package expr

import (
	"errors"
	"fmt"
	"strings"
)

// Scope gives names their meaning. It remembers the definitions it has worked out, so neither map
// may change once it is in use, and it is not safe for concurrent use.
type Scope struct {
	Values      map[string]any
	Definitions map[string]*Expr

	known map[string]*Expr // folded definitions; nil for one that is being folded
	local map[string]*Expr // comprehension variables
	steps int
}

// Fold substitutes what the scope knows and computes what it can. The result refers only to names
// that the scope lacks. An error stays inside it, and surfaces if that branch is evaluated.
func (s *Scope) Fold(e *Expr) *Expr {
	s.steps = 0
	folded := s.fold(e)
	if s.steps > maxSteps {
		return failure(errTooSlow)
	}
	return folded
}

// Eval returns e's value.
func (s *Scope) Eval(e *Expr) (any, error) {
	e = s.Fold(e)
	switch e.op {
	case opConst:
		return e.value, nil
	case opError:
		return nil, e.value.(error)
	}
	return nil, fmt.Errorf("%s has no value here", strings.Join(e.Names(), " or "))
}

// Int returns e's value, which must be a whole number.
func (s *Scope) Int(e *Expr) (int64, error) {
	v, err := s.Eval(e)
	if err != nil {
		return 0, err
	}
	i, ok := Whole(v)
	if !ok {
		return 0, fmt.Errorf("%s is not a whole number", Literal(v))
	}
	return i, nil
}

// Holds reports whether e is true. A division by zero makes it false: in a constraint that marks
// a config that makes no sense, not a mistake in the constraint.
func (s *Scope) Holds(e *Expr) (bool, error) {
	v, err := s.Eval(e)
	if errors.Is(err, errZeroDivision) {
		return false, nil
	}
	return Truth(v), err
}

func (s *Scope) fold(e *Expr) *Expr {
	s.steps++
	if s.steps > maxSteps {
		return failure(errTooSlow)
	}
	switch e.op {
	case opConst, opError:
		return e
	case opName:
		return s.resolve(e)
	case opFor:
		return s.comprehension(e)
	case opIf, "and", "or":
		return s.branch(e)
	}
	return s.operation(e)
}

// operation folds an operator or function that needs all its operands.
func (s *Scope) operation(e *Expr) *Expr {
	args := make([]*Expr, len(e.args))
	constant := true
	for i, a := range e.args {
		args[i] = s.fold(a)
		if args[i].op == opError {
			return args[i]
		}
		constant = constant && args[i].op == opConst
	}
	if !constant {
		return Apply(e.op, args...)
	}
	values := make([]any, len(args))
	for i, a := range args {
		values[i] = a.value
	}
	v, err := compute(e.op, values)
	if err != nil {
		return failure(err)
	}
	return s.constant(v)
}

// constant charges a value's size against the limits.
func (s *Scope) constant(v any) *Expr {
	budget := maxItems
	spend(v, &budget)
	if budget < 0 {
		return failure(errTooLong)
	}
	s.steps += maxItems - budget
	return Const(v)
}

// spend takes a value's size from the budget, and stops counting once that has run out.
func spend(v any, budget *int) {
	switch v := v.(type) {
	case string:
		*budget -= len(v)
	case []any:
		*budget -= len(v)
		for i := 0; i < len(v) && *budget >= 0; i++ {
			spend(v[i], budget)
		}
	}
}

func (s *Scope) resolve(e *Expr) *Expr {
	name := e.value.(string)
	if bound, ok := s.local[name]; ok {
		return s.reuse(bound)
	}
	if v, ok := s.Values[name]; ok {
		return s.constant(v)
	}
	if _, ok := s.Definitions[name]; ok {
		return s.definition(name)
	}
	return e
}

// definition folds a definition, once.
func (s *Scope) definition(name string) *Expr {
	result, begun := s.known[name]
	if begun && result == nil {
		return failure(fmt.Errorf("%s is defined in terms of itself", name))
	}
	if begun {
		return s.reuse(result)
	}
	if s.known == nil {
		s.known = map[string]*Expr{}
	}
	s.known[name] = nil
	// A definition does not see the variables of a comprehension that uses it.
	local := s.local
	s.local = nil
	s.known[name] = s.fold(s.Definitions[name])
	s.local = local
	return s.known[name]
}

// reuse charges for using a list again, since whatever takes it will walk it.
func (s *Scope) reuse(e *Expr) *Expr {
	if list, ok := e.value.([]any); ok {
		return s.constant(list)
	}
	return e
}

// branch folds if, and and or, which as in Python evaluate only the operand that they need.
func (s *Scope) branch(e *Expr) *Expr {
	test := s.fold(e.args[0])
	if test.op == opError {
		return test
	}
	if test.op != opConst {
		args := []*Expr{test}
		for _, a := range e.args[1:] {
			args = append(args, s.fold(a))
		}
		return Apply(e.op, args...)
	}
	truth := Truth(test.value)
	switch {
	case e.op == "and" && !truth, e.op == "or" && truth:
		return test
	case e.op == opIf && !truth:
		return s.fold(e.args[2])
	}
	return s.fold(e.args[1])
}

// comprehension folds [element for variable in iterable if condition]. If any part depends on a name
// that the scope lacks, it stays a comprehension.
func (s *Scope) comprehension(e *Expr) *Expr {
	variable := e.value.(string)
	element, iterable, condition := e.args[0], s.fold(e.args[1]), e.args[2]
	if iterable.op == opError {
		return iterable
	}
	defer s.shadow(variable)()
	if iterable.op == opConst {
		items, isList := iterable.value.([]any)
		if !isList {
			return failure(fmt.Errorf("cannot loop over %s", Literal(iterable.value)))
		}
		if list := s.unroll(variable, items, element, condition); list != nil {
			return list
		}
	}
	s.local[variable] = Name(variable)
	return newComprehension(variable, s.fold(element), iterable, s.fold(condition))
}

// shadow makes room for a comprehension's variable, and returns what restores the name's outer meaning.
func (s *Scope) shadow(variable string) (restore func()) {
	if s.local == nil {
		s.local = map[string]*Expr{}
	}
	if outer, ok := s.local[variable]; ok {
		return func() { s.local[variable] = outer }
	}
	return func() { delete(s.local, variable) }
}

// unroll returns a comprehension's list or its error, or nil if some element is not a constant.
func (s *Scope) unroll(variable string, items []any, element, condition *Expr) *Expr {
	values := []any{}
	for _, item := range items {
		s.local[variable] = Const(item)
		result := s.fold(condition)
		if result.op == opConst {
			if !Truth(result.value) {
				continue
			}
			result = s.fold(element)
		}
		if result.op == opError {
			return result
		}
		if result.op != opConst {
			return nil
		}
		values = append(values, result.value)
	}
	return s.constant(values)
}
