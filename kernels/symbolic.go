package kernels

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
)

// Tree is an expression in the form of expr.Tree. Its variables are the dimensions and sms.
type Tree any

// Condition is a named Tree that must be true.
type Condition struct {
	Name string `json:"name"`
	Test Tree   `json:"test"`
}

// Program is a plan for every size at which Legal holds. Whatever decides what is compiled keeps
// the value it has for the instance that the program was made from, and Legal says so.
type Program struct {
	Legal    []Condition     `json:"legal"`
	Buffers  []ProgramBuffer `json:"buffers"`
	Launches []ProgramLaunch `json:"launches"`
}

// ProgramBuffer is a buffer that exists where When holds.
type ProgramBuffer struct {
	Name  string    `json:"name"`
	Role  plan.Role `json:"role"`
	Type  plan.Type `json:"type"`
	When  Tree      `json:"when"`
	Shape Tree      `json:"shape"`
}

// ProgramLaunch is a launch. Cubin and Symbol are for whoever compiles Unit to fill in.
type ProgramLaunch struct {
	Name      string            `json:"name"`
	Cubin     string            `json:"cubin"`
	Symbol    string            `json:"symbol"`
	Grid      Tree              `json:"grid"`
	Block     Tree              `json:"block"`
	Cluster   Tree              `json:"cluster"`
	Shared    Tree              `json:"shared"`
	Args      []ProgramArg      `json:"args"`
	Constants map[string]string `json:"constants"`

	Unit  *plan.Unit `json:"-"`
	Entry string     `json:"-"`
}

// ProgramArg is a scalar (Type and Value), a buffer's address (Buffer alone, or nothing for a null
// pointer) or a tensor map (all but Value).
type ProgramArg struct {
	Buffer  string    `json:"buffer,omitempty"`
	Type    plan.Type `json:"type,omitempty"`
	Value   Tree      `json:"value,omitempty"`
	Shape   Tree      `json:"shape,omitempty"`
	Box     Tree      `json:"box,omitempty"`
	Swizzle Tree      `json:"swizzle,omitempty"`
}

// symbolic is a planner that can also leave the sizes open.
type symbolic struct {
	*planner
	open *expr.Scope
}

// symbolic takes nil for the default config, whichever that is at each size.
func (in *Instance) symbolic(config rules.Values) symbolic {
	r := in.Kernel.Rules
	open := r.Scope(r.Attributed(in.Problem), &in.GPU, config)
	delete(open.Values, "sms")
	if config == nil {
		config, open.Definitions = in.Default, map[string]*expr.Expr{}
		maps.Copy(open.Definitions, r.Let)
		for _, p := range r.Parameters {
			open.Definitions[p.Name] = defaultOf(p)
		}
	}
	return symbolic{in.planner(config), open}
}

func defaultOf(p rules.Parameter) *expr.Expr {
	if p.When == nil {
		return p.Default
	}
	return expr.Apply("if", p.When, p.Default, expr.Const(p.Values[0]))
}

// Program returns a config's workspaces and timed launches. For a nil config it returns what all
// configs share: the caller's buffers, the packed ones, and the launches that pack.
func (in *Instance) Program(config rules.Values) (*Program, error) {
	s := in.symbolic(config)
	launches, buffers := s.parts(config)
	var legal []rules.Rule
	if config != nil {
		legal = slices.Clone(s.k.Rules.Constraints)
	}
	for _, pin := range s.pins(launches, buffers) {
		v := s.value(pin.value)
		legal = append(legal, rules.Rule{
			Name: fmt.Sprintf("it was compiled for %s = %s", pin.macro, expr.Literal(v)),
			Test: expr.Apply("==", pin.value.Expr, expr.Const(v)),
		})
	}
	out := &Program{Legal: s.conditions(legal), Buffers: []ProgramBuffer{}, Launches: []ProgramLaunch{}}
	for _, b := range buffers {
		if when := s.tree(b.when, true); when != false {
			out.Buffers = append(out.Buffers, ProgramBuffer{b.name, b.role, s.elementType(b.kind), when, s.tree(b.shape, nil)})
		}
	}
	for _, l := range launches {
		if s.holds(l.when) {
			out.Launches = append(out.Launches, s.launch(l))
		}
	}
	return out, s.err
}

// Variant is the same for two sizes of a problem just when Program is. It costs far less.
func (in *Instance) Variant(config rules.Values) (string, error) {
	s, values := in.symbolic(config), []any{}
	for _, pin := range s.pins(s.parts(config)) {
		values = append(values, s.value(pin.value))
	}
	return expr.Literal(values), s.err
}

// Requires returns what the kernel asks of the sizes.
func (in *Instance) Requires() ([]Condition, error) {
	s := in.symbolic(in.Default)
	return s.conditions(s.k.Rules.Requires), s.err
}

// WhenDefault returns the conditions under which the instance's default config is the default.
func (in *Instance) WhenDefault() ([]Condition, error) {
	s := in.symbolic(in.Default)
	var same []rules.Rule
	for _, p := range s.k.Rules.Parameters {
		same = append(same, rules.Rule{Name: p.Name, Test: expr.Apply("==", defaultOf(p), expr.Name(p.Name))})
	}
	return s.conditions(same), s.err
}

func (s symbolic) parts(config rules.Values) ([]launch, []buffer) {
	buffers := slices.DeleteFunc(slices.Clone(s.k.buffers), func(b buffer) bool {
		return b.role == plan.Reference || b.role.PerCall() != (config != nil)
	})
	if config == nil {
		return s.k.prepare, buffers
	}
	return s.k.launches, buffers
}

// pins lists what a program holds fixed: which launches run, what they are compiled with, which
// buffers they take, and the buffers' types.
func (s symbolic) pins(launches []launch, buffers []buffer) []define {
	var pins []define
	for _, l := range launches {
		if l.when.Expr != nil {
			runs := expr.Apply("not", expr.Apply("not", l.when.Expr))
			pins = append(pins, define{"(" + l.when.String() + ")", formula{runs, l.when.at}})
		}
		if !s.holds(l.when) {
			continue
		}
		pins = append(pins, s.k.macros(l.source)...)
		for _, f := range l.template {
			pins = append(pins, define{f.String(), f})
		}
		for _, a := range l.args {
			if a.scalar == "" {
				pins = append(pins, define{"an argument", a.value})
			}
		}
	}
	for _, b := range buffers {
		pins = append(pins, define{"the type of " + b.name, b.kind})
	}
	return pins
}

func (s symbolic) tree(f formula, absent Tree) Tree {
	if f.Expr == nil {
		return absent
	}
	tree, err := s.open.Fold(f.Expr).Tree()
	if err != nil {
		s.fail(f, "%w", err)
	}
	return tree
}

// conditions leaves out the rules that hold at every size.
func (s symbolic) conditions(list []rules.Rule) []Condition {
	open := []Condition{}
	for _, rule := range list {
		test := s.open.Fold(rule.Test)
		if v, constant := test.Value(); constant && expr.Truth(v) {
			continue
		}
		tree, err := test.Tree()
		if err != nil && s.err == nil {
			s.err = fmt.Errorf("%s: %q: %w", s.k.Name, rule.Name, err)
		}
		open = append(open, Condition{rule.Name, tree})
	}
	return open
}

func (s symbolic) launch(l launch) ProgramLaunch {
	out := ProgramLaunch{
		Name: l.name, Grid: s.tree(l.grid, nil), Block: s.tree(l.block, nil), Cluster: s.tree(l.cluster, 1), Shared: s.tree(l.shared, 0),
		Args: []ProgramArg{}, Constants: map[string]string{},
	}
	maps.Copy(out.Constants, l.constants)
	out.Unit, out.Entry = s.unit(l)
	for _, a := range l.args {
		switch {
		case a.scalar != "":
			out.Args = append(out.Args, ProgramArg{Type: a.scalar, Value: s.tree(a.value, nil)})
		case a.mapped != "":
			out.Args = append(out.Args, ProgramArg{s.bufferName(a.value), a.mapped, nil, s.tree(a.shape, nil), s.tree(a.box, nil), s.tree(a.swizzle, 0)})
		default:
			out.Args = append(out.Args, ProgramArg{Buffer: s.bufferName(a.value)})
		}
	}
	return out
}
