package search

import "math"

// pointSet is a list of points, laid out so that another point is compared with all of them at
// once. Likeness is a product over parameters, so that takes one column for each parameter.
type pointSet struct {
	metric metric
	points []Point

	// columns[param][value][i] is the factor of point i's likeness to a point that has that
	// value. A column is filled when it is first needed.
	columns [][][]float64
}

func newPointSet(metric metric, points []Point) *pointSet {
	set := &pointSet{metric: metric, points: points}
	for _, param := range metric.space.Params {
		set.columns = append(set.columns, make([][]float64, len(param.Values)))
	}
	return set
}

// likeness fills row with exp(-cost) between a point and the first len(row) points of the set.
func (s *pointSet) likeness(row []float64, p Point) {
	for i := range row {
		row[i] = 1
	}
	for param, value := range p {
		if len(s.columns[param]) == 1 {
			continue
		}
		for i, factor := range s.column(param, value)[:len(row)] {
			row[i] *= factor
		}
	}
}

func (s *pointSet) column(param, value int) []float64 {
	if column := s.columns[param][value]; column != nil {
		return column
	}
	column := make([]float64, len(s.points))
	factors := make([]float64, len(s.columns[param])) // by the other value; 0 until it is computed
	for i, p := range s.points {
		other := p[param]
		if factors[other] == 0 {
			factors[other] = math.Exp(-s.metric.cost(param, value, other))
		}
		column[i] = factors[other]
	}
	s.columns[param][value] = column
	return column
}
