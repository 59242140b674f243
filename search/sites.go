package search

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// sites is a list of points, laid out so that another point is compared with all of them at once.
type sites struct {
	metric
	points   []Point
	expected []float64     // what the neighbouring problems expect of each
	columns  [][][]float64 // by parameter and value, the likeness to each point; filled on demand
}

func locate(metric metric, points []Point, prior *prior) *sites {
	s := &sites{metric: metric, points: points, expected: make([]float64, len(points))}
	for _, p := range metric.space.Params {
		s.columns = append(s.columns, make([][]float64, len(p.Values)))
	}
	for i := 0; prior != nil && i < len(points); i++ {
		s.expected[i] = prior.expect(points[i])
	}
	return s
}

func (s *sites) column(param, value int) []float64 {
	if s.columns[param][value] == nil {
		column, known := make([]float64, len(s.points)), make([]float64, len(s.columns[param]))
		for i, p := range s.points {
			if known[p[param]] == 0 {
				known[p[param]] = math.Exp(-s.cost(param, value, p[param]))
			}
			column[i] = known[p[param]]
		}
		s.columns[param][value] = column
	}
	return s.columns[param][value]
}

// covariance fills row with a point's covariance with the first len(row) sites.
func (s *sites) covariance(row []float64, p Point, expected float64) []float64 {
	for i := range row {
		row[i] = 1
	}
	for param, value := range p {
		if len(s.columns[param]) > 1 {
			for i, likeness := range s.column(param, value)[:len(row)] {
				row[i] *= likeness
			}
		}
	}
	floats.AddScaled(row, priorDoubt*expected, s.expected[:len(row)])
	return row
}
