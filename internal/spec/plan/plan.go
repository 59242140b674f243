// Package plan is what a manifest comes to once every expression has a value: plain data that the
// compiler and the GPU worker act on without knowing the kernel.
package plan

import "slices"

// Source is a translation unit with the headers it includes.
type Source struct {
	Name  string
	Files map[string]string // by path, the unit's own included
	Hash  string
}

// Unit is one compilation.
type Unit struct {
	Source   *Source
	NVCC     bool // compile with nvcc, and not NVRTC
	Options  []string
	Suffix   string   // of the target, such as the "a" of sm_90a
	Instance []string // entry points that are templates or qualified names
}

// Role says who writes a buffer, and when.
type Role string

// The roles of buffers.
const (
	Input     Role = "input"     // given with each call
	Output    Role = "output"    // written by each call, and checked
	InOut     Role = "inout"     // both, and so reset before each call
	Stored    Role = "stored"    // weights as a checkpoint has them
	Packed    Role = "packed"    // written once, by the prepare launches
	Workspace Role = "workspace" // scratch for a call, of a size that may depend on the config
	Counters  Role = "counters"  // a workspace that starts as zeros, and that each call leaves so
	Reference Role = "reference" // only for making test data and the right answer
)

// Roles lists every role.
var Roles = []Role{Input, Output, InOut, Stored, Packed, Workspace, Counters, Reference}

// PerCall reports whether buffers of this role belong to a plan and not to its problem.
func (r Role) PerCall() bool { return r == Workspace || r == Counters }

// Checked reports whether buffers of this role are compared with the reference.
func (r Role) Checked() bool { return r == Output || r == InOut }

// Fill says how a buffer is initialised.
type Fill int

// The ways to fill a buffer.
const (
	Poison  Fill = iota // bytes of 0xFF, which are NaN in every float type
	Uniform             // from Low to High, inclusive for integers
	Normal
	Bits
	Given // Data
)

// Buffer is an array on the device.
type Buffer struct {
	Name      string
	Role      Role
	Type      Type
	Count     int64
	Fill      Fill
	Low, High float64
	Data      []byte
	Cold      bool    // timed from memory and not from L2
	Expect    string  // the buffer with an output's right answer; if empty, the reference writes this one
	Tolerance float64 // the largest relative error of an output; 0 means exact
}

// Bytes returns the buffer's size.
func (b Buffer) Bytes() int64 { return b.Count * b.Type.Size() }

// Arg is a kernel argument: Scalar or Struct if one is set, else a buffer's address or tensor map. An
// absent buffer is a null pointer.
type Arg struct {
	Scalar []byte
	Buffer string
	Map    *TensorMap
	Struct *Struct
}

// TensorMap describes a row-major array, outermost dimension first, and the box that one copy moves.
type TensorMap struct {
	Type       Type
	Shape, Box []int64
	Strides    []int64 // as ByteStrides gives them; empty for a dense array
	Swizzle    int64   // bytes, or 0 for none
}

// Launch is one kernel launch. The compiler fills in Cubin and Symbol.
type Launch struct {
	Name        string
	Unit        *Unit
	Entry       string
	Grid, Block [3]int64
	Cluster     int64 // blocks in a cluster
	Overlap     bool  // a programmatic dependent launch: it may start before the launch before it ends
	Shared      int64 // bytes of dynamic shared memory
	Args        []Arg
	Constants   map[string]string // __constant__ symbols, and the buffers that fill them

	Cubin  []byte
	Symbol string
}

// Plan is one config's call.
type Plan struct {
	Workspaces []Buffer
	Launches   []Launch
	// Reference computes the right answer where a parameter makes that differ from the setup's. Else it is nil.
	Reference *Plan
}

// Setup is what all configs of a problem share.
type Setup struct {
	Key     string // identifies the problem to the worker
	Buffers []Buffer
	// Draw finishes the test data, Prepare packs it, and Reference computes the right answer.
	Draw, Prepare, Reference Plan
	// Family is the same for problems that differ only in their batch, if their rows are independent. Else it is empty.
	Family       string
	ByDefault    bool // Reference is only the default config
	Flops, Bytes float64
	BytesIn      string // a buffer in which Draw leaves Bytes, if the data decides it
	Cublas       *Gemm
}

// Launches returns a copy of all the launches that are not timed.
func (s *Setup) Launches() []Launch {
	return slices.Concat(s.Draw.Launches, s.Prepare.Launches, s.Reference.Launches)
}

// Buffer returns the named buffer, or nil.
func (s *Setup) Buffer(name string) *Buffer {
	if i := slices.IndexFunc(s.Buffers, func(b Buffer) bool { return b.Name == name }); i >= 0 {
		return &s.Buffers[i]
	}
	return nil
}

// Gemm is the dense product that a problem is compared with: row-major C[M,N] = A[M,K] B[K,N],
// where a transposed operand is stored the other way round.
type Gemm struct {
	Type                   Type
	M, N, K                int64
	TransposeA, TransposeB bool
}
