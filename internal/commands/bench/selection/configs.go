package selection

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/search"
)

// Sample draws up to n distinct configs of an instance's space. The draw ignores the problem's
// dimensions, so that shapes tend to share cubins, while each format gets configs of its own.
func Sample(in *manifest.Instance, space *search.Space, n int, seed uint64) []rules.Values {
	attributes := crc32.ChecksumIEEE(fmt.Append(nil, in.Kernel.Rules.Attributed(in.Problem)))
	random, err := search.New("random", space, seed^uint64(attributes)<<32)
	if err != nil {
		panic(err) // only an unknown strategy is refused
	}
	defer random.Close()
	var configs []rules.Values
	for _, point := range random.Ask(n) {
		configs = append(configs, space.Config(point))
	}
	return configs
}

// parse reads a typed config of a kernel, whatever the case and spelling of its values.
func parse(r *rules.Rules, text string) (rules.Values, error) {
	if strings.EqualFold(strings.TrimSpace(text), "default") {
		return nil, nil
	}
	config, err := rules.ParseValues(text)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(config)) {
		at := slices.Index(r.ParameterNames(), name)
		if at < 0 {
			return nil, fmt.Errorf("unknown parameter %q; %s", name, input.Hint(name, r.ParameterNames()))
		}
		choices := r.Parameters[at].Values
		i := rules.Match(choices, config[name])
		if i < 0 {
			listed := strings.Join(rules.Spellings(choices), ", ")
			return nil, printable.Errorf("%s cannot be %s; the choices are %s", name, rules.Spell(config[name]), listed)
		}
		config[name] = choices[i]
	}
	return config, nil
}

// CheckTyped returns an error unless each typed config can be read for one of the kernels. It
// needs no card.
func CheckTyped(all []*manifest.Kernel, typed []string) error {
	for _, text := range typed {
		var first error
		readable := slices.ContainsFunc(all, func(k *manifest.Kernel) bool {
			_, err := parse(k.Rules, text)
			first = cmp.Or(first, err)
			return err == nil
		})
		if !readable && first != nil {
			return input.Errorf("--config %q: %w", text, first)
		}
	}
	return nil
}

// addTyped adds a typed config to each problem for which it is legal. If there is none, it returns
// the first problem's reason.
func addTyped(problems []*Problem, source, text string) error {
	var first error
	added := false
	for _, p := range problems {
		partial, err := parse(p.Kernel.Rules, text)
		if err == nil {
			err = p.add(source, partial)
		}
		if err == nil {
			added = true
			continue
		}
		p.Notes = append(p.Notes, fmt.Sprintf("%s is left out: %v", source, err))
		first = cmp.Or(first, input.Errorf("--config %q for %v: %w", text, p, err))
	}
	if added {
		return nil
	}
	return first
}
