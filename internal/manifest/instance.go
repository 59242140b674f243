package manifest

import (
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Instance is one problem of a kernel on one kind of card.
type Instance struct {
	Kernel  *Kernel
	Problem rules.Values
	GPU     gpus.Spec
	Default rules.Values
}

// Bind returns the instance, or the reason why the card cannot run the problem.
func (k *Kernel) Bind(problem rules.Values, gpu gpus.Spec) (*Instance, error) {
	if err := k.Rules.Supports(problem, &gpu); err != nil {
		return nil, printable.Errorf("not supported on %s (sm_%d): %w", gpu.Name, gpu.Arch, err)
	}
	config, err := k.Rules.Complete(problem, gpu, nil)
	if err != nil {
		return nil, printable.Errorf("%s: %w", k.Origin, err)
	}
	in := &Instance{Kernel: k, Problem: problem, GPU: gpu, Default: config}
	if in.Check(config) != nil {
		if err := in.repairDefault(); err != nil {
			return nil, err
		}
	}
	return in, nil
}

// repairDefault replaces a default that breaks a constraint with a legal neighbour, since the
// default may be the reference. If nothing is legal it stays.
func (in *Instance) repairDefault() error {
	legal, err := in.legalNear(in.Default, nil)
	if legal != nil {
		in.Default = legal
	}
	return err
}

// Check returns why a config is not legal, or nil if it is.
func (in *Instance) Check(config rules.Values) error {
	return in.Kernel.Rules.Check(in.Problem, in.GPU, in.upgraded(config))
}
