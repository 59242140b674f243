package bench

import (
	"slices"

	"github.com/tuna-autotuner/tuna/internal/lineup"
	"github.com/tuna-autotuner/tuna/internal/rules"
)

// Total is a model's time at one format and batch size: the sum of its shapes, weighted by count.
type Total struct {
	Problem     rules.Values `json:"problem"` // what its shapes have in common
	Source      string       `json:"source"`
	Shapes      int          `json:"shapes"`
	TimeUS      float64      `json:"time_us"`
	CublasUS    float64      `json:"cublas_us,omitempty"` // absent unless every shape has it
	ReadFloorUS float64      `json:"read_floor_us,omitempty"`
	Speedup     float64      `json:"speedup,omitempty"` // over cuBLAS
}

// Totals sums results, which hold one for each entrant of a problem. A total that would lack one
// of its shapes is left out.
func Totals(problems []*lineup.Problem, results map[*lineup.Problem][]Result) []Total {
	var order []rules.Values
	groups, apart := map[string][]*lineup.Problem{}, telling(problems)
	for _, p := range problems {
		common := rules.Values{}
		for i, name := range p.Kernel.Rules.Keys() {
			if v, ok := p.Problem[name]; ok && (i == 0 || apart[name]) {
				common[name] = v
			}
		}
		if groups[common.String()] == nil {
			order = append(order, common)
		}
		groups[common.String()] = append(groups[common.String()], p)
	}
	var totals []Total
	for _, common := range order {
		group := groups[common.String()]
		for _, e := range group[0].Entrants {
			if total, whole := sum(group, e.Source, results); whole {
				total.Problem = common
				totals = append(totals, total)
			}
		}
	}
	return totals
}

// telling returns the attributes that keep totals apart: those that every kernel has, such as the
// format, and those that a shape is swept over.
func telling(problems []*lineup.Problem) map[string]bool {
	apart, first := map[string]bool{}, map[string]*lineup.Problem{}
	for _, p := range problems {
		if first[p.Name] == nil {
			first[p.Name] = p
		}
		for _, a := range p.Kernel.Rules.Attributes {
			if _, known := apart[a.Name]; !known {
				apart[a.Name] = !slices.ContainsFunc(problems, func(q *lineup.Problem) bool { return !slices.Contains(q.Kernel.Rules.Keys(), a.Name) })
			}
			apart[a.Name] = apart[a.Name] || rules.Spell(p.Problem[a.Name]) != rules.Spell(first[p.Name].Problem[a.Name])
		}
	}
	return apart
}

func sum(group []*lineup.Problem, source string, results map[*lineup.Problem][]Result) (t Total, whole bool) {
	t = Total{Source: source, Shapes: len(group)}
	cublas, floor := true, true
	for _, p := range group {
		i := slices.IndexFunc(p.Entrants, func(e lineup.Entrant) bool { return e.Source == source })
		if i < 0 || i >= len(results[p]) || results[p][i].TimeUS == 0 {
			return t, false
		}
		r, count := results[p][i], float64(p.Count)
		t.TimeUS, t.CublasUS, t.ReadFloorUS = t.TimeUS+count*r.TimeUS, t.CublasUS+count*r.CublasUS, t.ReadFloorUS+count*r.ReadFloorUS
		cublas, floor = cublas && r.CublasUS > 0, floor && r.ReadFloorUS > 0
	}
	if !cublas {
		t.CublasUS = 0
	}
	if !floor {
		t.ReadFloorUS = 0
	}
	t.Speedup = t.CublasUS / t.TimeUS
	return t, true
}
