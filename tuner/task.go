package tuner

import (
	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/search"
)

// NewTask returns the task of tuning a kernel's problem for a kind of card, with the parameters in
// `only` restricted to those values. If the card cannot run the problem, the task fails with the
// reason and leaves the others to go on.
func NewTask(k *kernels.Kernel, problem rules.Values, only map[string][]any, gpu gpus.Spec, nvrtc string) *Task {
	t := &Task{Restricted: len(only) > 0, About: paramstore.Problem{
		Key: parammap.NewKey(gpu, k.Name, problem, false), GPU: gpu, Values: problem, Count: 1,
		Origin: k.Origin, Rules: k.Rules, Layout: k.Layout, Build: paramstore.Build{Source: k.Hash, NVRTC: nvrtc},
	}}
	in, err := k.Bind(problem, gpu)
	if err != nil {
		t.Space, t.Legal = func() (*search.Space, error) { return nil, err }, func(rules.Values) bool { return false }
		return t
	}
	t.Instance, t.Default = in, in.Default
	t.Space = func() (*search.Space, error) { return in.Space(only) }
	t.Legal = func(config rules.Values) bool {
		for _, p := range k.Rules.Parameters {
			if v := config[p.Name]; v == nil || expr.Index(p.Values, v) < 0 && !expr.Equal(v, in.Default[p.Name]) {
				return false
			}
		}
		return len(config) == len(k.Rules.Parameters) && in.Check(config) == nil
	}
	return t
}
