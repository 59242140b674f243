package bundle

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// How many programs are worth compiling for sizes that were not tuned. A kernel that compiles a size
// in would need one for every size.
const (
	maxPerWinner = 8
	maxDefaults  = 48 // for all the default configs together
)

// family is a kernel with its attributes fixed, on one compute capability.
type family struct {
	Kernel     string               `json:"kernel"`
	Source     string               `json:"source"`
	Layout     int64                `json:"layout"`
	Arch       int                  `json:"arch"`
	Attributes rules.Values         `json:"attributes"`
	Implied    rules.Values         `json:"implied"` // the value of each attribute that a caller leaves out
	Dimensions []rules.Dimension    `json:"dimensions"`
	Requires   []manifest.Condition `json:"requires"`
	Packings   []*program           `json:"packings"`
	Programs   []*program           `json:"programs"`
	Entries    []entry              `json:"entries"`
	Defaults   []defaultConfig      `json:"defaults"`

	places map[string]int // in Programs, by variantKey
}

type program struct {
	Config rules.Values `json:"config,omitempty"`
	*manifest.Program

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

// defaultConfig is a program of the config that is the default where When holds.
type defaultConfig struct {
	When    []manifest.Condition `json:"when"`
	Program int                  `json:"program"`
}

func describe(items []Item) ([]*family, error) {
	groups, err := groupByFamily(items)
	if err != nil {
		return nil, err
	}
	var families []*family
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		winners := groups[key]
		slices.SortFunc(winners, func(a, b Item) int { return a.key().Compare(b.key()) })
		f, err := newFamily(winners)
		if err != nil {
			return nil, printable.Errorf("bundling %s for %s: %w", winners[0].Kernel.Name, winners[0].GPU.Name, err)
		}
		families = append(families, f)
	}
	return families, nil
}

func (item Item) key() parammap.Key {
	return parammap.NewKey(item.GPU, item.Kernel.Name, item.Problem, false)
}

// groupByFamily has keys that sort as the families are to be written.
func groupByFamily(items []Item) (map[string][]Item, error) {
	if len(items) == 0 {
		return nil, errors.New("there are no winners to bundle")
	}
	groups := map[string][]Item{}
	hashes := map[string]string{}
	for _, item := range items {
		k := item.Kernel
		if hash, seen := hashes[k.Name]; seen && hash != k.Hash {
			return nil, fmt.Errorf("two different kernels are named %s", k.Name)
		}
		hashes[k.Name] = k.Hash
		key := fmt.Sprintf("%q %03d %s", k.Name, item.GPU.Arch, k.Rules.Attributed(item.Problem))
		groups[key] = append(groups[key], item)
	}
	return groups, nil
}

func newFamily(winners []Item) (*family, error) {
	k := winners[0].Kernel
	f := &family{
		Kernel:     k.Name,
		Source:     k.Hash,
		Layout:     k.Layout,
		Arch:       winners[0].GPU.Arch,
		Attributes: k.Rules.Scope(k.Rules.Attributed(winners[0].Problem), nil, nil).Values,
		Implied:    k.Rules.Scope(nil, nil, nil).Values,
		Dimensions: append([]rules.Dimension{}, k.Rules.Dimensions...), // a list in JSON even if there are none
		Defaults:   []defaultConfig{},
		places:     map[string]int{},
	}
	sizes, err := f.addWinners(winners)
	if err != nil {
		return nil, err
	}
	f.Requires, err = sizes.tuned[0].Requires()
	if err != nil {
		return nil, err
	}
	sizes.otherShapes = otherShapes(sizes.tuned[0])
	if err := f.addPackings(sizes); err != nil {
		return nil, err
	}
	return f, f.addDefaults(sizes)
}

// addWinners returns the sizes that it tried.
func (f *family) addWinners(winners []Item) (probes, error) {
	var all probes
	batchesByShape := map[string][]*manifest.Instance{}
	for _, w := range winners {
		in, err := w.Kernel.Bind(w.Problem, w.GPU)
		if err != nil {
			return probes{}, err
		}
		all.tuned = append(all.tuned, in)
		shape := fmt.Sprint(w.GPU, withBatch(in, 0))
		if batchesByShape[shape] == nil {
			batchesByShape[shape] = otherBatches(in)
			all.otherBatches = append(all.otherBatches, batchesByShape[shape]...)
		}
		if err := f.addWinner(w, in, batchesByShape[shape]); err != nil {
			return probes{}, printable.Errorf("%s: %w", w.Problem, err)
		}
	}
	return all, nil
}

func (f *family) addWinner(w Item, tuned *manifest.Instance, batches []*manifest.Instance) error {
	if err := tuned.Check(w.Config); err != nil {
		return fmt.Errorf("the winner is no longer legal, so tune again: %w", err)
	}
	e := entry{GPU: w.GPU.Name, SMs: w.GPU.SMs, Sizes: rules.Values{}, TimeUS: w.TimeUS}
	for _, d := range f.Dimensions {
		e.Sizes[d.Name] = w.Problem[d.Name]
	}
	sizes := probes{tuned: []*manifest.Instance{tuned}, otherBatches: batches}
	config := func(*manifest.Instance) rules.Values { return w.Config }
	for _, in := range sizes.variants(config, maxPerWinner) {
		i, err := f.addProgram(in, w.Config)
		if err != nil {
			return err
		}
		if in == tuned {
			f.Programs[i].needed = true
		}
		e.Programs = append(e.Programs, i)
	}
	if e.Programs == nil {
		_, err := tuned.Plan(w.Config) // which says why there are none
		return err
	}
	f.Entries = append(f.Entries, e)
	return nil
}

func (f *family) addPackings(sizes probes) error {
	noConfig := func(*manifest.Instance) rules.Values { return nil }
	for _, in := range sizes.variants(noConfig, maxDefaults) {
		p, err := in.Program(nil)
		if err != nil {
			return err
		}
		f.Packings = append(f.Packings, &program{Program: p, needed: slices.Contains(sizes.tuned, in)})
	}
	return nil
}

func (f *family) addDefaults(sizes probes) error {
	itsDefault := func(in *manifest.Instance) rules.Values { return in.Default }
	for _, in := range sizes.variants(itsDefault, maxDefaults) {
		when, err := in.WhenDefault()
		if err != nil {
			return err
		}
		i, err := f.addProgram(in, in.Default)
		if err != nil {
			return err
		}
		f.Defaults = append(f.Defaults, defaultConfig{When: when, Program: i})
	}
	return nil
}

// addProgram returns the place in Programs of the one that runs a config at these sizes.
func (f *family) addProgram(in *manifest.Instance, config rules.Values) (int, error) {
	key, err := variantKey(in, config)
	if err != nil {
		return 0, err
	}
	if i, known := f.places[key]; known {
		return i, nil
	}
	p, err := in.Program(config)
	if err != nil {
		return 0, err
	}
	f.places[key] = len(f.Programs)
	f.Programs = append(f.Programs, &program{Config: config, Program: p})
	return f.places[key], nil
}
