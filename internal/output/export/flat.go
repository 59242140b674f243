package export

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() {
	register(Format{
		Name:        "flat",
		Summary:     `{"<n>_<m>_<k>": config}`,
		DefaultPath: "param_map.flat.json",
		Write:       writeFlat,
		Loss:        flatLoss,
	})
}

// writeFlat refuses a map in which two entries would share a key.
func writeFlat(_ context.Context, w io.Writer, s Source) error {
	configs := map[string]rules.Values{}
	entries := map[string]*parammap.Entry{}
	for i := range s.Map.Entries {
		e := &s.Map.Entries[i]
		p := e.Problem
		if p["n"] == nil || p["m"] == nil || p["k"] == nil {
			return input.Errorf("the flat format needs the dimensions m, n and k, which %s lacks; choose another with --kernel",
				e.Key())
		}
		key := flatKey(p)
		if other := entries[key]; other != nil {
			return input.Errorf("the flat key %s would hold both %s and %s; choose one with %s",
				key, other.Key(), e.Key(), flagBetween(other, e))
		}
		configs[key] = e.Config
		entries[key] = e
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(configs)
}

func flatKey(p rules.Values) string {
	return rules.Spell(p["n"]) + "_" + rules.Spell(p["m"]) + "_" + rules.Spell(p["k"])
}

func flatLoss(old []byte, store *stored.Selection) error {
	var configs map[string]rules.Values
	if json.Unmarshal(old, &configs) != nil {
		return ErrOtherKind
	}
	return lacking(slices.Collect(maps.Keys(configs)), store, func(p paramstore.Problem) string { return flatKey(p.Values) })
}

// flagBetween returns a flag that selects one of two entries.
func flagBetween(a, b *parammap.Entry) string {
	switch {
	case a.GPU != b.GPU:
		return fmt.Sprintf("--gpu %q", a.GPU)
	case a.SMs != b.SMs:
		return fmt.Sprintf("--sms %d", a.SMs)
	case a.Kernel != b.Kernel:
		return "--kernel " + a.Kernel
	}
	both := maps.Clone(b.Problem)
	maps.Copy(both, a.Problem)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if rules.Spell(a.Problem[name]) != rules.Spell(b.Problem[name]) {
			return fmt.Sprintf("--set %s=%s, or with --shapes", name, rules.Spell(both[name]))
		}
	}
	return "--replayed=false"
}
