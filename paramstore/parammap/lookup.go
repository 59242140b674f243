package parammap

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// ErrNoConfig is wrapped when neither an entry nor the default is legal for a problem.
var ErrNoConfig = errors.New("no legal config")

// Match says where a config came from.
type Match string

// The matches, from best to worst.
const (
	Exact   Match = "exact"   // this problem's winner on this kind of card
	Nearest Match = "nearest" // another problem's, or another card's
	Default Match = "default" // the kernel's default config
)

// Result is a config that is legal for the problem and the card that were asked for.
type Result struct {
	Match    Match  `json:"match"`
	Config   Values `json:"config"`
	OtherGPU bool   `json:"other_gpu"` // Entry is from another card of the same compute capability
	Stale    bool   `json:"stale"`
	Replayed bool   `json:"replayed"`
	Entry    *Entry `json:"entry,omitempty"` // nil for the default
}

// Find picks a config for one problem, and works it out afresh on each call. For a path that runs
// often, see Selector.
//
// It takes the first legal config from the entries with the problem's attributes, in this order:
// measured before replayed; this card before others of its compute capability; those that differ
// only in the first dimension, the batch; of these, the fastest by the kernel's cost, if it has one;
// those with one to two times the batch; the nearest in log space; the larger batch. Failing those, it takes the default.
//
// An entry is far off if it was tuned for under half or over twice the batch, and the kernel's default
// config is different there. One tuned for up to 16 is never far off from a smaller batch. Far-off
// entries come last, after the default.
func (m *Map) Find(gpu GPU, kernel string, problem Values) (*Result, error) {
	r, err := m.rules(kernel)
	if err != nil {
		return nil, err
	}
	problem, err = typed(problem)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return m.findWithoutRules(gpu, kernel, problem)
	}
	problem, err = r.Problem(problem)
	if err != nil {
		return nil, err
	}
	if err := r.Supports(problem, &gpu); err != nil {
		return nil, printable.Errorf("%w: %s does not support %s: %w", ErrNoConfig, gpu.Name, problem, err)
	}
	return m.firstLegal(r, gpu, kernel, problem)
}

// firstLegal tries the near entries, then the default, then the far-off entries.
func (m *Map) firstLegal(r *Rules, gpu GPU, kernel string, problem Values) (*Result, error) {
	isFarOff := farOffTest(r, gpu, problem)
	var farOff []candidate
	for _, c := range m.candidates(r, gpu, kernel, problem) {
		if isFarOff(c) {
			farOff = append(farOff, c)
		} else if config, err := r.Legal(problem, gpu, c.Config); err == nil {
			return c.result(config), nil
		}
	}
	config, defaultErr := r.Legal(problem, gpu, nil)
	if defaultErr == nil {
		return &Result{Match: Default, Config: config}, nil
	}
	for _, c := range farOff {
		if config, err := r.Legal(problem, gpu, c.Config); err == nil {
			return c.result(config), nil
		}
	}
	key := NewKey(gpu, kernel, problem, false)
	return nil, printable.Errorf("%w for %s: no entry fits, nor does the default: %w", ErrNoConfig, key, defaultErr)
}

// rules returns nil for a kernel that has entries and no rules.
func (m *Map) rules(kernel string) (*Rules, error) {
	k, described := m.Kernels[kernel]
	if described || slices.ContainsFunc(m.Entries, func(e Entry) bool { return e.Kernel == kernel }) {
		return k.Rules, nil
	}
	return nil, input.Errorf("the map has no kernel %q; %s", kernel, input.Hint(kernel, m.KernelNames()))
}

// KernelNames lists the map's kernels, sorted.
func (m *Map) KernelNames() []string {
	names := slices.Collect(maps.Keys(m.Kernels))
	for i := range m.Entries {
		names = append(names, m.Entries[i].Kernel)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// typed returns a copy in which Go's other numbers and slices have become those of Values.
func typed(given Values) (values Values, err error) {
	data, err := json.Marshal(given)
	if err != nil {
		return nil, input.Errorf("the problem: %w", err)
	}
	values = Values{}
	if len(given) > 0 {
		err = json.Unmarshal(data, &values)
	}
	return values, err
}

// findWithoutRules serves a replay of an unknown kernel, whose configs are known to suit only their own problem.
func (m *Map) findWithoutRules(gpu GPU, kernel string, problem Values) (*Result, error) {
	if found := m.candidates(&Rules{}, gpu, kernel, problem); len(found) > 0 {
		return found[0].result(found[0].Config), nil
	}
	key := NewKey(gpu, kernel, problem, false)
	return nil, printable.Errorf("%w for %s: it was not tuned, and the map has no rules for the kernel", ErrNoConfig, key)
}
