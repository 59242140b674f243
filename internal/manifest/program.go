package manifest

import "github.com/tuna-autotuner/tuna/internal/spec/plan"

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
	Cost     Tree            `json:"cost,omitempty"` // nil for a packing, and for a kernel with none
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
	Overlap   bool              `json:"overlap,omitempty"`
	Shared    Tree              `json:"shared"`
	Args      []ProgramArg      `json:"args"`
	Constants map[string]string `json:"constants"`

	Unit  *plan.Unit `json:"-"`
	Entry string     `json:"-"`
}

// ProgramArg is a scalar (Type and Value), a buffer's address (Buffer alone, or nothing for a null
// pointer), a struct (Size and Members) or a tensor map (the rest).
type ProgramArg struct {
	Buffer  string    `json:"buffer,omitempty"`
	Type    plan.Type `json:"type,omitempty"`
	Value   Tree      `json:"value,omitempty"`
	Shape   Tree      `json:"shape,omitempty"`
	Strides Tree      `json:"strides,omitempty"`
	Box     Tree      `json:"box,omitempty"`
	Swizzle Tree      `json:"swizzle,omitempty"`

	Size    int64           `json:"size,omitempty"`
	Members []ProgramMember `json:"members,omitempty"`
}

// ProgramMember is an argument within a struct. It is never a struct itself.
type ProgramMember struct {
	Offset int64 `json:"offset"`
	ProgramArg
}
