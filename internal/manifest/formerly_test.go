package manifest_test

import (
	"maps"
	"reflect"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

func TestAConfigOfTheFirstReleaseStillRuns(t *testing.T) {
	h100, _ := gpus.Find("h100")
	for name, sizes := range map[string]string{"gemm": "m=256 n=512 k=512", "moe": "m=16 n=512 k=512 experts=8 top_k=2"} {
		k, err := kernels.Load(name)
		check(t, err)
		given, err := rules.ParseValues(sizes)
		check(t, err)
		problem, err := k.Rules.Problem(given)
		check(t, err)
		in, err := k.Bind(problem, h100)
		check(t, err)
		old := maps.Clone(in.Default)
		delete(old, "multicast")
		delete(old, "short_m")

		results := func(config rules.Values) []any {
			check(t, in.Check(config))
			plan, err := in.Plan(config)
			check(t, err)
			program, err := in.Program(config)
			check(t, err)
			variant, err := in.Variant(config)
			check(t, err)
			return []any{plan, program, variant}
		}
		if !reflect.DeepEqual(results(old), results(in.Default)) {
			t.Errorf("%s runs %s otherwise than %s", name, old, in.Default)
		}
	}
}
