package manifest

import (
	"maps"
	"math/rand/v2"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// Some parameters change the right answer by design, such as the number of time steps in one call of a
// stencil. A config is then compared with a reference that has its values of those parameters.

func (l *loader) readChangesAnswer(parameter string, flag yamlnode.Node) {
	if l.flag(flag) {
		l.kernel.changeAnswer = append(l.kernel.changeAnswer, parameter)
	}
}

// ownReference returns the launches that compute a config's right answer, or nil if that is the setup's.
func (in *Instance) ownReference(config rules.Values) (*plan.Plan, error) {
	own := rules.Values{}
	differs := false
	for _, name := range in.Kernel.changeAnswer {
		own[name] = config[name]
		differs = differs || rules.Spell(config[name]) != rules.Spell(in.Default[name])
	}
	if !differs {
		return nil, nil
	}
	reference, err := in.defaultWith(own)
	if err != nil {
		return nil, err
	}
	// Where nothing else is found, the config at least is legal and has those values.
	if reference == nil {
		reference = config
	}
	p := in.planner(reference)
	launches := plan.Plan{Launches: p.launches(in.Kernel.reference)}
	if len(in.Kernel.reference) == 0 {
		launches = p.call()
	}
	return &launches, p.err
}

// defaultWith returns a legal config near the default that has some given values, or nil.
func (in *Instance) defaultWith(given rules.Values) (rules.Values, error) {
	config := maps.Clone(in.Default)
	maps.Copy(config, given)
	if in.Check(config) == nil {
		return config, nil
	}
	only := map[string][]any{}
	for name, value := range given {
		only[name] = []any{value}
	}
	return in.legalNear(config, only)
}

// legalNear returns a legal neighbour of a config, or nil. `only` restricts parameters to some values.
func (in *Instance) legalNear(config rules.Values, only map[string][]any) (rules.Values, error) {
	space, err := in.LegalSpace(only)
	if err != nil {
		return nil, err
	}
	rng := rand.New(rand.NewPCG(1, 1)) // fixed, so that every run finds the same one
	illegal, _ := space.Locate(config)
	legal := space.Repair(illegal, -1, rng)
	if legal == nil {
		legal = space.Sample(rng)
	}
	if legal == nil {
		return nil, nil
	}
	return space.Config(legal), nil
}
