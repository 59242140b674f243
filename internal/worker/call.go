package worker

import (
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/plan"
)

// call is a plan with its modules loaded and its workspaces made.
type call struct {
	*session
	plan       plan.Plan
	modules    map[string]cuda.Module // by cubin
	functions  []cuda.Function
	workspaces blocks
}

func (c *call) load() {
	c.modules = map[string]cuda.Module{}
	for _, b := range c.plan.Workspaces {
		c.allocate(&c.workspaces, b)
	}
	for _, l := range c.plan.Launches {
		module, loaded := c.modules[string(l.Cubin)]
		if !loaded {
			module = must(cuda.Load(l.Cubin))
			c.modules[string(l.Cubin)] = module
		}
		f, err := module.Function(l.Symbol, l.Shared)
		blame(l, err)
		blame(l, f.CheckArguments(c.arguments(l, c.buffers), c.watched))
		c.functions = append(c.functions, f)
		for symbol, name := range l.Constants {
			to, room, err := module.Global(symbol)
			from := c.buffers[name]
			if err != nil || room < from.Bytes() {
				blame(l, fmt.Errorf("there is no __constant__ %s with room for the %d bytes of %s", symbol, from.Bytes(), name))
			}
			check(c.stream.Copy(to, from.at, from.Bytes()))
		}
	}
}

func blame(l plan.Launch, err error) {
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
}

func (c *call) arguments(l plan.Launch, in buffers) [][]byte {
	args := make([][]byte, len(l.Args))
	for i, a := range l.Args {
		at := in[a.Buffer].at
		for _, b := range c.workspaces {
			if b.Name == a.Buffer {
				at = b.at
			}
		}
		switch {
		case a.Scalar != nil:
			args[i] = a.Scalar
		case a.Map != nil:
			args[i] = must(cuda.TensorMap(at, a.Map.Type.Size(), a.Map.Shape, a.Map.Box, a.Map.Swizzle))
		default:
			args[i] = encode(at)
		}
	}
	return args
}

func (c *call) enqueue(stream cuda.Stream, in buffers) {
	for i, l := range c.plan.Launches {
		blame(l, stream.Launch(c.functions[i], cuda.Geometry{Grid: l.Grid, Block: l.Block, Cluster: l.Cluster, Shared: l.Shared}, c.arguments(l, in)))
	}
}
