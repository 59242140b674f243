package tuning

import (
	"cmp"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// SpaceSize is how many configs a problem has on a card, and where the rest went. The counts are
// whole numbers, kept as floats because a product of many parameters overflows an integer.
type SpaceSize struct {
	Configs      float64      `json:"configs"`  // the legal ones
	Searched     float64      `json:"searched"` // those of them that pruning leaves
	Combinations float64      `json:"combinations"`
	Exact        bool         `json:"exact"` // otherwise the counts are estimates
	Kernel       string       `json:"kernel"`
	GPU          string       `json:"gpu"`
	Problem      rules.Values `json:"problem"`
	Default      rules.Values `json:"default"`
	Parameters   []Parameter  `json:"parameters"`
	Rules        []Rejection  `json:"rules"` // the one that rejects most comes first
}

// Parameter is a tunable parameter, with the values that are left to it.
type Parameter struct {
	Name   string `json:"name"`
	Values []any  `json:"values"`
}

// Rejection is a rule, with the number of combinations that it is the first to reject.
type Rejection struct {
	Name    string  `json:"name"`
	Rejects float64 `json:"rejects"`
}

// CountSpace sizes a job's space under a card's limits. It needs no GPU.
func CountSpace(job shapes.Job, gpu gpus.Spec) (*SpaceSize, error) {
	in, err := job.Kernel.Bind(job.Problem, gpu)
	if err != nil {
		return nil, err
	}
	legal, err := in.LegalSpace(job.Only)
	if err != nil {
		return nil, err
	}
	census := legal.Count()
	size := &SpaceSize{
		Configs: math.Round(census.Legal), Searched: math.Round(census.Legal), Combinations: census.Raw, Exact: census.Exact,
		Kernel: job.Kernel.Name, GPU: gpu.Name, Problem: job.Problem, Default: in.Default,
		Parameters: []Parameter{}, Rules: []Rejection{},
	}
	for _, p := range legal.Params {
		size.Parameters = append(size.Parameters, Parameter{Name: p.Name, Values: p.Values})
	}
	for _, rejected := range census.Rejected {
		size.Rules = append(size.Rules, Rejection{Name: rejected.Rule, Rejects: math.Round(rejected.Count)})
	}
	slices.SortStableFunc(size.Rules, func(a, b Rejection) int { return cmp.Compare(b.Rejects, a.Rejects) })
	if !job.Kernel.Prunes() {
		return size, nil
	}

	pruned, err := in.Space(job.Only)
	if err != nil {
		return nil, err
	}
	census = pruned.Count()
	size.Searched = math.Round(census.Legal)
	size.Exact = size.Exact && census.Exact
	return size, nil
}
