package manifest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Plan returns the timed launches of a config.
func (in *Instance) Plan(config rules.Values) (*plan.Plan, error) {
	config = in.upgraded(config)
	p := in.planner(config)
	if p.err != nil {
		return nil, p.err
	}
	call := p.call()
	if p.err == nil {
		call.Reference, p.err = in.ownReference(config)
	}
	return &call, p.err
}

// Code is the same text for configs that run the same compiled code.
func (in *Instance) Code(config rules.Values) string {
	call, err := in.Plan(config)
	if err != nil || in.Kernel.Python != nil { // a Python kernel's launches are known only once it runs
		return config.String()
	}
	sum := sha256.New()
	for _, launch := range call.Launches {
		unit := launch.Unit
		fmt.Fprintf(sum, "%s %q %q %q", unit.Source.Hash, unit.Options, unit.Suffix, unit.Instance)
	}
	return string(sum.Sum(nil))
}

// Setup returns what all configs share. Untimed launches are compiled with the default config,
// which is also the reference if the manifest has no other.
func (in *Instance) Setup() (*plan.Setup, error) {
	k := in.Kernel
	p := in.planner(in.Default)
	if p.err != nil {
		return nil, p.err
	}
	s := &plan.Setup{
		Key:       fmt.Sprint(k.Name, k.Hash, in.GPU.Arch, in.Problem, in.Default),
		Family:    in.Family(),
		Draw:      plan.Plan{Launches: p.launches(k.draw)},
		Prepare:   plan.Plan{Launches: p.launches(k.prepare)},
		Reference: plan.Plan{Launches: p.launches(k.reference)},
		Flops:     p.number(k.flops, 0),
		BytesIn:   k.bytesIn,
		Buffers:   p.sharedBuffers(),
		Cublas:    p.cublas(),
	}
	if len(k.reference) == 0 && slices.ContainsFunc(s.Buffers, lacksAnswer) {
		s.Reference = p.call()
		s.ByDefault = true
	}
	s.Bytes = p.number(k.bytes, bytesMoved(s.Buffers))
	return s, p.err
}

// Family is the same for problems that can share their packing and their right answers, or else empty.
// A default config may differ from batch to batch, so a kernel needs a reference for that.
func (in *Instance) Family() string {
	k := in.Kernel
	if !k.independentRows || len(k.reference) == 0 || len(k.Rules.Dimensions) == 0 {
		return ""
	}
	shape := maps.Clone(in.Problem)
	delete(shape, k.Rules.Dimensions[0].Name)
	return fmt.Sprint(k.Name, k.Hash, in.GPU.Arch, shape)
}

// call returns the launches and workspaces of the planner's config.
func (p *planner) call() plan.Plan {
	return plan.Plan{Launches: p.launches(p.kernel.launches), Workspaces: p.workspaces()}
}

func lacksAnswer(b plan.Buffer) bool { return b.Role.Checked() && b.Expect == "" }

// bytesMoved is what a call moves if it reads each input and weight once, and writes each output once.
func bytesMoved(buffers []plan.Buffer) float64 {
	total := 0.0
	for _, b := range buffers {
		if b.Role.Checked() || b.Role == plan.Input || b.Cold {
			total += float64(b.Bytes())
		}
	}
	return total
}

func (p *planner) cublas() *plan.Gemm {
	gemm := p.kernel.cublas
	if gemm == nil {
		return nil
	}
	return &plan.Gemm{
		Type:       p.elementType(gemm["type"]),
		M:          p.size(gemm["m"], 0),
		N:          p.size(gemm["n"], 0),
		K:          p.size(gemm["k"], 0),
		TransposeA: p.size(gemm["transpose_a"], 0) != 0,
		TransposeB: p.size(gemm["transpose_b"], 0) != 0,
	}
}
