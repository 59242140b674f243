package manifest_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// randomSpace returns a manifest with four small parameters, which may have a `when` or a computed default.
func randomSpace(t *testing.T, rng *rand.Rand) string {
	t.Helper()
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	parameters := "parameters:\n  A: [0, 1, 2]"
	for _, name := range []string{"B", "C"} {
		values := pick("[1, 2, 4]", "[4, 0]", "[2]")
		when := pick("", ", when: A > 0", ", when: A != 1 and n > 8", ", when: wide")
		byDefault := pick("", ", default: 2 + A", ", default: 4 if n > 8 else 3")
		parameters += fmt.Sprintf("\n  %s: {values: %s%s%s}", name, values, when, byDefault)
	}
	constraint := pick("A + B != C", "8 % B == A", "B * C * THREADS <= 256", "wide or C < 4", "A > 2")
	return edited(t, "parameters:", parameters, "THREADS <= 1024", constraint, "$", "let: {wide: THREADS > 64}")
}

// everyConfig returns the product of the parameters' listed values.
func everyConfig(parameters []rules.Parameter) []rules.Values {
	if len(parameters) == 0 {
		return []rules.Values{{}}
	}
	var configs []rules.Values
	for _, rest := range everyConfig(parameters[1:]) {
		for _, v := range parameters[0].Values {
			config := maps.Clone(rest)
			config[parameters[0].Name] = v
			configs = append(configs, config)
		}
	}
	return configs
}

func TestTheSearchAndCheckAgreeOnWhatIsLegal(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	verdicts := map[bool]int{}
	for range 100 {
		text := randomSpace(t, rng)
		in := instance(t, files{"kernel.yaml": text})
		space, err := in.LegalSpace(nil)
		check(t, err)
		searched := map[string]bool{}
		for point := range space.All() {
			searched[rules.Values(space.Config(point)).String()] = true
		}
		for _, config := range everyConfig(in.Kernel.Rules.Parameters) {
			err := in.Check(config)
			if searched[config.String()] != (err == nil) {
				t.Fatalf("%s: in the space is %v, and Check says %v, for\n%s", config, searched[config.String()], err, text)
			}
			delete(searched, config.String())
			verdicts[err == nil]++
		}
		if len(searched) > 0 {
			t.Fatalf("the space has values that are not listed: %v, for\n%s", searched, text)
		}
		if err := in.Check(in.Default); err != nil && !space.Empty() {
			t.Fatalf("the default %s is not legal: %v, for\n%s", in.Default, err, text)
		}
	}
	if verdicts[true] < 100 || verdicts[false] < 100 {
		t.Errorf("the manifests must have many legal and illegal configs: %v", verdicts)
	}
}
