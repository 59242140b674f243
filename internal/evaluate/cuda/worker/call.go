package worker

import (
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// call is a plan with its modules loaded and its workspaces made.
type call struct {
	*problem
	plan       plan.Plan
	modules    map[string]cuda.Module // by cubin, so that launches from one source share its globals
	functions  []cuda.Function        // one for each launch
	workspaces blocks
	verified   verification

	outputs []output // the problem's, unless the plan has a reference of its own
	answers blocks   // what that reference writes
}

// newCall returns a call that is not loaded yet. It must be freed even if loading fails.
func (p *problem) newCall(launches plan.Plan) *call {
	return &call{problem: p, plan: launches, outputs: p.outputs, modules: map[string]cuda.Module{}}
}

func (c *call) load() {
	for _, b := range c.plan.Workspaces {
		c.allocate(&c.workspaces, b)
	}
	for _, l := range c.plan.Launches {
		module := c.module(l.Cubin)
		function, err := module.Function(l.Symbol, l.Shared)
		checkLaunch(l, err)
		checkLaunch(l, function.CheckArguments(c.arguments(l, c.buffers), c.watched))
		c.functions = append(c.functions, function)
		c.fillConstants(l, module)
	}
}

func (c *call) module(cubin []byte) cuda.Module {
	module, loaded := c.modules[string(cubin)]
	if !loaded {
		module = must(cuda.Load(cubin))
		c.modules[string(cubin)] = module
	}
	return module
}

func (c *call) fillConstants(l plan.Launch, module cuda.Module) {
	for symbol, name := range l.Constants {
		from := c.buffers[name]
		to, room, err := module.Global(symbol)
		if err != nil || room < from.Bytes() {
			checkLaunch(l, fmt.Errorf("there is no __constant__ %s with room for the %d bytes of %s", symbol, from.Bytes(), name))
		}
		check(c.stream.Copy(to, from.at, from.Bytes()))
	}
}

// checkLaunch is check, with the launch named in the error.
func checkLaunch(l plan.Launch, err error) {
	if err != nil {
		check(fmt.Errorf("launch %s: %w", l.Name, err))
	}
}

func (c *call) free() {
	_ = cuda.Synchronize() // work may still be queued if the call was cut short
	for _, module := range c.modules {
		module.Free()
	}
	c.workspaces.free()
	c.answers.free()
}

// enqueue puts one call on a stream, with `in` for the problem's buffers.
func (c *call) enqueue(stream cuda.Stream, in buffers) {
	for i, l := range c.plan.Launches {
		geometry := cuda.Geometry{Grid: l.Grid, Block: l.Block, Cluster: l.Cluster, Shared: l.Shared, Overlap: l.Overlap}
		checkLaunch(l, stream.Launch(c.functions[i], geometry, c.arguments(l, in)))
	}
}

func (c *call) arguments(l plan.Launch, in buffers) [][]byte {
	args := make([][]byte, len(l.Args))
	for i, a := range l.Args {
		args[i] = c.argument(a, in)
	}
	return args
}

func (c *call) argument(a plan.Arg, in buffers) []byte {
	if a.Scalar != nil {
		return a.Scalar
	}
	if a.Struct != nil {
		bytes := make([]byte, a.Struct.Size)
		for _, member := range a.Struct.Members {
			copy(bytes[member.Offset:], c.argument(member.Arg, in))
		}
		return bytes
	}
	address := c.address(a.Buffer, in)
	if m := a.Map; m != nil {
		return must(cuda.TensorMap(address, m.Type.Size(), m.Shape, m.ByteStrides(), m.Box, m.Swizzle))
	}
	return encode(address)
}

// address returns a null pointer for a buffer that this problem or config does not have.
func (c *call) address(name string, in buffers) cuda.Pointer {
	for _, b := range c.workspaces {
		if b.Name == name {
			return b.at
		}
	}
	return in[name].at
}
