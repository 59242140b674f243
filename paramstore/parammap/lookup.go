package parammap

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/input"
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
// only in the first dimension, the batch; the nearest in log space; the larger batch. Failing
// those, it takes the default.
func (m *Map) Find(gpu GPU, kernel string, problem Values) (*Result, error) {
	r, err := m.rules(kernel)
	if err != nil {
		return nil, err
	}
	if problem, err = typed(problem); err != nil {
		return nil, err
	}
	if r == nil {
		return m.findReplayed(gpu, kernel, problem)
	}
	if problem, err = r.Problem(problem); err != nil {
		return nil, err
	}
	if err := r.Supports(problem, &gpu); err != nil {
		return nil, fmt.Errorf("%w: %s does not support %s: %w", ErrNoConfig, gpu.Name, problem, err)
	}
	for _, c := range m.candidates(r, gpu, kernel, problem) {
		if config, err := legal(r, gpu, problem, c.Config); err == nil {
			return c.result(config), nil
		}
	}
	config, err := legal(r, gpu, problem, nil)
	if err != nil {
		return nil, fmt.Errorf("%w for %s: no entry fits, nor does the default: %w", ErrNoConfig, NewKey(gpu, kernel, problem, false), err)
	}
	return &Result{Match: Default, Config: config}, nil
}

// rules returns nil for a kernel that has entries and no rules.
func (m *Map) rules(kernel string) (*Rules, error) {
	if k, ok := m.Kernels[kernel]; ok || slices.ContainsFunc(m.Entries, func(e Entry) bool { return e.Kernel == kernel }) {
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

func legal(r *Rules, gpu GPU, problem, partial Values) (Values, error) {
	config, err := r.Complete(problem, gpu, partial)
	if err != nil {
		return nil, err
	}
	return config, r.Check(problem, gpu, config)
}

// findReplayed serves a kernel without rules, whose configs are known to suit only their own problem.
func (m *Map) findReplayed(gpu GPU, kernel string, problem Values) (*Result, error) {
	if found := m.candidates(&Rules{}, gpu, kernel, problem); len(found) > 0 {
		return found[0].result(found[0].Config), nil
	}
	return nil, fmt.Errorf("%w for %s: it was not tuned, and the map has no rules for the kernel", ErrNoConfig, NewKey(gpu, kernel, problem, false))
}

type candidate struct {
	*Entry
	otherGPU, otherShape bool
	distance, batch      float64
}

func (m *Map) candidates(r *Rules, gpu GPU, kernel string, problem Values) []candidate {
	const resolution = 1e9 // sums of logs that differ only by rounding are a tie
	var found []candidate
	attributes, capability := r.Attributed(problem), gpu.Capability()
	for i := range m.Entries {
		e := &m.Entries[i]
		c := candidate{Entry: e, otherGPU: !e.isFor(gpu)}
		if e.Kernel != kernel || c.otherGPU && (gpu.Arch == 0 || e.Capability != capability) || !maps.EqualFunc(attributes, r.Attributed(e.Problem), expr.Equal) {
			continue
		}
		batch, shape := r.Distance(problem, e.Problem)
		c.otherShape, c.distance = shape > 0, math.Round((batch+shape)*resolution)
		if len(r.Dimensions) > 0 {
			c.batch, _ = expr.Float(e.Problem[r.Dimensions[0].Name])
		}
		found = append(found, c)
	}
	slices.SortStableFunc(found, func(a, b candidate) int {
		return cmp.Or(compareBools(a.Replayed, b.Replayed), compareBools(a.otherGPU, b.otherGPU), compareBools(a.otherShape, b.otherShape),
			cmp.Compare(a.distance, b.distance), cmp.Compare(b.batch, a.batch))
	})
	return found
}

func (c candidate) result(config Values) *Result {
	match := Nearest
	if !c.otherGPU && !c.otherShape && c.distance == 0 {
		match = Exact
	}
	return &Result{match, config, c.otherGPU, c.Stale, c.Replayed, c.Entry}
}
