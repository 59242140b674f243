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

	known map[string]*Expr
	local map[string]*Expr // comprehension variables
	steps int
}

// Fold substitutes what the scope knows and computes what it can. The result refers only to names
// that the scope lacks. An error stays inside it, and surfaces if that branch is evaluated.
func (s *Scope) Fold(e *Expr) *Expr {
	s.steps = 0
	if e = s.fold(e); s.steps > maxSteps {
		return failure(errTooSlow)
	}
	return e
}

// Eval returns e's value.
func (s *Scope) Eval(e *Expr) (any, error) {
	switch e = s.Fold(e); e.op {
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
	if s.steps++; s.steps > maxSteps {
		return failure(errTooSlow)
	}
	switch e.op {
	case opConst, opError:
		return e
	case opName:
		return s.resolve(e)
	case opFor:
		return s.loop(e)
	case opIf, "and", "or":
		return s.branch(e)
	}
	args, constant := make([]*Expr, len(e.args)), true
	for i, a := range e.args {
		if args[i] = s.fold(a); args[i].op == opError {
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
	if spend(v, &budget); budget < 0 {
		return failure(errTooLong)
	}
	s.steps += maxItems - budget
	return Const(v)
}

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
		return s.recall(bound)
	}
	if v, ok := s.Values[name]; ok {
		return s.constant(v)
	}
	definition, ok := s.Definitions[name]
	if !ok {
		return e
	}
	if result, ok := s.known[name]; ok {
		if result == nil {
			return failure(fmt.Errorf("%s is defined in terms of itself", name))
		}
		return s.recall(result)
	}
	if s.known == nil {
		s.known = map[string]*Expr{}
	}
	local := s.local
	s.local, s.known[name] = nil, nil
	s.known[name] = s.fold(definition)
	s.local = local
	return s.known[name]
}

// recall charges for using a list again, since whatever takes it will walk it.
func (s *Scope) recall(e *Expr) *Expr {
	if list, ok := e.value.([]any); ok {
		return s.constant(list)
	}
	return e
}

func (s *Scope) branch(e *Expr) *Expr {
	test := s.fold(e.args[0])
	switch {
	case test.op == opError:
		return test
	case test.op != opConst:
		args := []*Expr{test}
		for _, a := range e.args[1:] {
			args = append(args, s.fold(a))
		}
		return Apply(e.op, args...)
	case Truth(test.value) != (e.op == "or"):
		return s.fold(e.args[1])
	case e.op == opIf:
		return s.fold(e.args[2])
	}
	return test
}

func (s *Scope) loop(e *Expr) *Expr {
	variable, iterable := e.value.(string), s.fold(e.args[1])
	if iterable.op == opError {
		return iterable
	}
	if s.local == nil {
		s.local = map[string]*Expr{}
	}
	if outer, shadowed := s.local[variable]; shadowed {
		defer func() { s.local[variable] = outer }()
	} else {
		defer delete(s.local, variable)
	}
	items, isList := iterable.value.([]any)
	if iterable.op == opConst && !isList {
		return failure(fmt.Errorf("cannot loop over %s", Literal(iterable.value)))
	}
	values := []any{}
	for _, item := range items {
		s.local[variable] = Const(item)
		element := s.fold(e.args[2])
		if element.op == opConst && !Truth(element.value) {
			continue
		} else if element.op == opConst {
			element = s.fold(e.args[0])
		}
		if element.op == opError {
			return element
		}
		if isList = element.op == opConst; !isList {
			break
		}
		values = append(values, element.value)
	}
	if isList {
		return s.constant(values)
	}
	s.local[variable] = Name(variable)
	return loopOver(variable, s.fold(e.args[0]), iterable, s.fold(e.args[2]))
}
