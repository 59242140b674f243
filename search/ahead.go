package search

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Peek returns the n points that Ask would, and leaves the search as it was.
func (s *Search) Peek(n int) []Point {
	twin := *s
	twin.seen = maps.Clone(s.seen)
	twin.source = rand.NewPCG(0, 0) // Ask seeds it
	twin.rng = rand.New(twin.source)
	twin.pending = slices.Clone(s.pending)
	twin.nextPoint, twin.stopWalk = nil, nil
	defer twin.Close()
	return twin.Ask(n)
}

// Prefer names the points that cost less to try, such as those whose code is compiled already. A
// strategy with a model then proposes a cheap point if it promises enough, as a share of what the
// most promising point does.
func (s *Search) Prefer(enough float64, cheap func(Point) bool) {
	s.preference = preference{enough, cheap}
}

// preference is what Prefer was told. The zero value prefers nothing.
type preference struct {
	enough float64
	cheap  func(Point) bool
}

// pick returns the index of the point to propose, given what each promises.
func (p preference) pick(points []Point, improvements []float64) int {
	const most = 32 // since asking whether a point is cheap is not free
	best := floats.MaxIdx(improvements)
	if p.cheap == nil {
		return best
	}
	var promising []int
	for i, improvement := range improvements {
		if improvement > p.enough*improvements[best] {
			promising = append(promising, i)
		}
	}
	slices.SortStableFunc(promising, func(a, b int) int { return cmp.Compare(improvements[b], improvements[a]) })
	for _, i := range firstN(promising, most) {
		if p.cheap(points[i]) {
			return i
		}
	}
	return best
}
