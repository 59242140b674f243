package search

import (
	"cmp"
	"slices"
)

func init() {
	register(strategy{name: "grid", position: 3, propose: proposeOnGrid, adaptive: true})
}

// proposeOnGrid surveys the coarse grid, then refines round the fastest points, the fastest first.
func proposeOnGrid(s *Search) {
	if !s.surveyed(surveySize) {
		s.survey()
		return
	}
	const centres = 20
	params := s.paramsByImportance()
	for _, centre := range s.best(centres) {
		s.refine(centre.Point, params)
		if s.full() {
			return
		}
	}
}

// refine offers the coarse lines through a point, then the coarse plane of the two parameters that
// matter most, then the full lines.
func (s *Search) refine(centre Point, params []int) {
	for _, param := range params {
		s.offerLine(centre, param, s.space.coarseValues(param))
	}
	if len(params) >= 2 {
		first, second := params[0], params[1]
		for _, value := range s.space.coarseValues(first) {
			s.offerLine(centre.with(first, value), second, s.space.coarseValues(second))
		}
	}
	for _, param := range params {
		s.offerLine(centre, param, s.space.allValues(param))
	}
}

// offerLine offers the legal points that differ from centre only in param, the nearest first.
func (s *Search) offerLine(centre Point, param int, values []int) {
	const longestLine = 16 // or one parameter of a thousand values would use up the budget
	slices.SortStableFunc(values, func(a, b int) int {
		return cmp.Compare(abs(a-centre[param]), abs(b-centre[param]))
	})
	for _, value := range firstN(values, longestLine) {
		p := centre.with(param, value)
		if !s.full() && s.space.Legal(p) {
			s.offer(p)
		}
	}
}

// paramsByImportance orders the varying parameters by how much of the variance in rank each explains.
func (s *Search) paramsByImportance() []int {
	const maxResults = 500 // keeps the cost of a proposal from growing with the history
	ranked := firstN(s.ranked, maxResults)
	explained := make([]float64, len(s.space.Params))
	for _, param := range s.varying {
		explained[param] = explainedVariance(ranked, param, len(s.space.Params[param].Values))
	}
	return slices.SortedStableFunc(slices.Values(s.varying), func(a, b int) int {
		return cmp.Compare(explained[b], explained[a])
	})
}

// explainedVariance groups ranked results by their value of param, and returns the sum of squares
// between the groups.
func explainedVariance(ranked []Result, param, valueCount int) float64 {
	sums := make([]float64, valueCount)
	counts := make([]float64, valueCount)
	middle := float64(len(ranked)-1) / 2
	for rank, r := range ranked {
		sums[r.Point[param]] += float64(rank) - middle
		counts[r.Point[param]]++
	}
	explained := 0.0
	for value, sum := range sums {
		explained += sum * sum / (counts[value] + 1) // the 1 discounts a value that was seldom tried
	}
	return explained
}
