package bench

import "github.com/tuna-autotuner/tuna/internal/spec/rules"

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

// Totals sums the problems' times for each source of configs. A total that would lack one of its
// shapes is left out.
func Totals(timed []Timed) []Total {
	var totals []Total
	for _, g := range groups(timed) {
		for _, candidate := range g.members[0].Candidates {
			if total, whole := g.sum(candidate.Source); whole {
				totals = append(totals, total)
			}
		}
	}
	return totals
}

// group is the problems that one step of a model runs.
type group struct {
	common  rules.Values
	members []Timed
}

// groups returns them in the order of their first members.
func groups(timed []Timed) []*group {
	var parts []rules.Part
	for _, t := range timed {
		parts = append(parts, rules.Part{Name: t.Name, Kernel: t.Kernel.Name, Rules: t.Kernel.Rules, Problem: t.Job.Problem})
	}
	var all []*group
	for _, total := range rules.Totals(parts) {
		g := &group{common: total.Common}
		for _, i := range total.Members {
			g.members = append(g.members, timed[i])
		}
		all = append(all, g)
	}
	return all
}

func (g *group) sum(source string) (total Total, whole bool) {
	total = Total{Problem: g.common, Source: source, Shapes: len(g.members)}
	allHaveCublas := true
	allHaveFloor := true
	for _, member := range g.members {
		r := member.resultOf(source)
		if r.TimeUS == 0 {
			return Total{}, false
		}
		count := float64(member.Count)
		total.TimeUS += count * r.TimeUS
		total.CublasUS += count * r.CublasUS
		total.ReadFloorUS += count * r.ReadFloorUS
		allHaveCublas = allHaveCublas && r.CublasUS > 0
		allHaveFloor = allHaveFloor && r.ReadFloorUS > 0
	}
	if !allHaveCublas {
		total.CublasUS = 0
	}
	if !allHaveFloor {
		total.ReadFloorUS = 0
	}
	total.Speedup = total.CublasUS / total.TimeUS
	return total, true
}

// resultOf returns the figures of the config from a source, which are zero if it has none.
func (t Timed) resultOf(source string) Result {
	for i, result := range t.Results {
		if t.Candidates[i].Source == source {
			return result
		}
	}
	return Result{}
}
