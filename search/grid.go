package search

import (
	"cmp"
	"slices"
)

// surveyed is how many points of the coarse grid a search sees before it narrows.
const surveyed = 12

// grid surveys the coarse grid, then refines round the best cells: along coarse lines through a
// cell, then across the plane of the two parameters that matter most, then along full lines.
func grid(s *Search) {
	if survey(s, surveyed) {
		return
	}
	params := s.byImportance()
	for _, cell := range s.best(20) {
		line := func(from Point, param int, values []int) {
			slices.SortStableFunc(values, func(a, b int) int { return cmp.Compare(abs(a-from[param]), abs(b-from[param])) })
			for _, v := range values[:min(len(values), 16)] {
				if p := from.with(param, v); !s.full() && s.space.Legal(p) {
					s.offer(p)
				}
			}
		}
		for _, param := range params {
			line(cell.Point, param, s.space.coarse(param))
		}
		if len(params) >= 2 {
			for _, v := range s.space.coarse(params[0]) {
				line(cell.Point.with(params[0], v), params[1], s.space.coarse(params[1]))
			}
		}
		for _, param := range params {
			line(cell.Point, param, s.space.every(param))
		}
		if s.full() {
			return
		}
	}
}

// survey fills the batch from the coarse grid until `count` results are in and one of them works.
// It reports whether it is still surveying.
func survey(s *Search, count int) bool {
	if len(s.told) >= count && len(s.best(1)) > 0 {
		return false
	}
	// If nothing on the coarse grid works, the rest of the space gets its turn.
	for tries := 0; len(s.told) < 2*surveyed && !s.full() && tries < 20*s.want; tries++ {
		// Of a few draws, take the one that shares the fewest values with what was tried.
		var pick Point
		least := 0
		for range 4 {
			p := s.space.draw(s.rng, s.space.coarse, 20*hasty)
			if p == nil {
				return true
			}
			if shared := s.overlap(p); pick == nil || shared < least {
				pick, least = p, shared
			}
		}
		s.offer(pick)
	}
	return true
}

func (s *Search) overlap(p Point) (shared int) {
	count := func(q Point) {
		same := len(s.varying) - s.differences(p, q)
		shared += same * same
	}
	for _, r := range s.told[max(len(s.told)-surveyed, 0):] {
		count(r.Point)
	}
	for _, q := range s.batch {
		count(q)
	}
	return shared
}

// byImportance orders the parameters by how much of the variance in rank each explains.
func (s *Search) byImportance() []int {
	ranked := s.ranked[:min(len(s.ranked), 500)]
	explained := make([]float64, len(s.space.Params))
	for _, param := range s.varying {
		sum := make([]float64, len(s.space.Params[param].Values))
		count := make([]float64, len(sum))
		for rank, r := range ranked {
			sum[r.Point[param]] += float64(rank) - float64(len(ranked)-1)/2
			count[r.Point[param]]++
		}
		for v := range sum {
			explained[param] += sum[v] * sum[v] / (count[v] + 1)
		}
	}
	return slices.SortedStableFunc(slices.Values(s.varying), func(a, b int) int { return cmp.Compare(explained[b], explained[a]) })
}

func abs(x int) int { return max(x, -x) }
