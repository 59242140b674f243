package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// How many programs are worth compiling for sizes that were not tuned: for one winner, and for all
// the default configs together. A kernel that compiles a size in would need one for every size.
const maxPerWinner, maxDefaults = 8, 48

// family is a kernel with its attributes fixed, on one compute capability.
type family struct {
	Kernel     string              `json:"kernel"`
	Source     string              `json:"source"`
	Layout     int64               `json:"layout"`
	Arch       int                 `json:"arch"`
	Attributes rules.Values        `json:"attributes"`
	Implied    rules.Values        `json:"implied"` // the value of each attribute that a caller leaves out
	Dimensions []rules.Dimension   `json:"dimensions"`
	Requires   []kernels.Condition `json:"requires"`
	Packings   []*program          `json:"packings"`
	Programs   []*program          `json:"programs"`
	Entries    []entry             `json:"entries"`
	Defaults   []fallback          `json:"defaults"`

	known map[string]int // places in Programs, by config and variant
}

type program struct {
	Config rules.Values `json:"config,omitempty"`
	*kernels.Program

	needed bool // by a tuned problem
}

// entry is a winner, with the programs that run its config.
type entry struct {
	GPU      string       `json:"gpu"`
	SMs      int          `json:"sms"`
	Sizes    rules.Values `json:"sizes"`
	TimeUS   float64      `json:"time_us"`
	Programs []int        `json:"programs"`
}

// fallback is a program of the config that is the default where When holds.
type fallback struct {
	When    []kernels.Condition `json:"when"`
	Program int                 `json:"program"`
}

func describe(items []Item) ([]*family, error) {
	if len(items) == 0 {
		return nil, errors.New("there are no winners to bundle")
	}
	groups, hashes := map[string][]Item{}, map[string]string{}
	for _, item := range items {
		k := item.Kernel
		if hashes[k.Name] = cmp.Or(hashes[k.Name], k.Hash); hashes[k.Name] != k.Hash {
			return nil, fmt.Errorf("two different kernels are named %s", k.Name)
		}
		key := fmt.Sprintf("%q %03d %s", k.Name, item.GPU.Arch, k.Rules.Attributed(item.Problem))
		groups[key] = append(groups[key], item)
	}
	var families []*family
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		winners := groups[key]
		slices.SortFunc(winners, func(a, b Item) int {
			return parammap.NewKey(a.GPU, "", a.Problem, false).Compare(parammap.NewKey(b.GPU, "", b.Problem, false))
		})
		f, err := newFamily(winners)
		if err != nil {
			return nil, fmt.Errorf("bundling %s for %s: %w", winners[0].Kernel.Name, winners[0].GPU.Name, err)
		}
		families = append(families, f)
	}
	return families, nil
}

func newFamily(winners []Item) (*family, error) {
	k, r := winners[0].Kernel, winners[0].Kernel.Rules
	f := &family{
		Kernel: k.Name, Source: k.Hash, Layout: k.Layout, Arch: winners[0].GPU.Arch, Dimensions: append([]rules.Dimension{}, r.Dimensions...),
		Attributes: r.Scope(r.Attributed(winners[0].Problem), nil, nil).Values, Implied: r.Scope(nil, nil, nil).Values,
		Defaults: []fallback{}, known: map[string]int{},
	}
	var tuned, swept []*kernels.Instance
	sweeps := map[string][]*kernels.Instance{}
	for _, w := range winners {
		in, err := k.Bind(w.Problem, w.GPU)
		if err != nil {
			return nil, err
		}
		shape := fmt.Sprint(w.GPU, withBatch(in, 0))
		if sweeps[shape] == nil {
			sweeps[shape] = otherBatches(in)
			swept = append(swept, sweeps[shape]...)
		}
		if err := f.addWinner(w, in, sweeps[shape]); err != nil {
			return nil, fmt.Errorf("%s: %w", w.Problem, err)
		}
		tuned = append(tuned, in)
	}
	var err error
	if f.Requires, err = tuned[0].Requires(); err != nil {
		return nil, err
	}
	others := otherShapes(tuned[0])
	if err := f.addPackings(tuned, swept, others); err != nil {
		return nil, err
	}
	return f, f.addDefaults(tuned, swept, others)
}

func (f *family) addWinner(w Item, in *kernels.Instance, batches []*kernels.Instance) error {
	if err := in.Check(w.Config); err != nil {
		return fmt.Errorf("the winner is no longer legal, so tune again: %w", err)
	}
	e := entry{GPU: w.GPU.Name, SMs: w.GPU.SMs, Sizes: rules.Values{}, TimeUS: w.TimeUS}
	for _, d := range f.Dimensions {
		e.Sizes[d.Name] = w.Problem[d.Name]
	}
	config := func(*kernels.Instance) rules.Values { return w.Config }
	for _, at := range variants(config, maxPerWinner, []*kernels.Instance{in}, batches) {
		i, err := f.addProgram(at, w.Config)
		if err != nil {
			return err
		}
		f.Programs[i].needed = f.Programs[i].needed || at == in
		e.Programs = append(e.Programs, i)
	}
	if e.Programs == nil {
		_, err := in.Plan(w.Config)
		return err
	}
	f.Entries = append(f.Entries, e)
	return nil
}

func (f *family) addPackings(tuned, swept, others []*kernels.Instance) error {
	for _, at := range variants(func(*kernels.Instance) rules.Values { return nil }, maxDefaults, tuned, swept, others) {
		p, err := at.Program(nil)
		if err != nil {
			return err
		}
		f.Packings = append(f.Packings, &program{Program: p, needed: slices.Contains(tuned, at)})
	}
	return nil
}

func (f *family) addDefaults(tuned, swept, others []*kernels.Instance) error {
	for _, at := range variants(func(in *kernels.Instance) rules.Values { return in.Default }, maxDefaults, tuned, swept, others) {
		when, err := at.WhenDefault()
		if err != nil {
			return err
		}
		i, err := f.addProgram(at, at.Default)
		if err != nil {
			return err
		}
		f.Defaults = append(f.Defaults, fallback{when, i})
	}
	return nil
}

func (f *family) addProgram(at *kernels.Instance, config rules.Values) (int, error) {
	key, err := variant(at, config)
	if i, ok := f.known[key]; ok || err != nil {
		return i, err
	}
	p, err := at.Program(config)
	f.known[key], f.Programs = len(f.Programs), append(f.Programs, &program{Config: config, Program: p})
	return f.known[key], err
}
