package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// The covariance of two configs is exp(-cost), where each parameter in which they differ adds:
const (
	costOfChange   = 0.1 // for any difference
	costOfDistance = 0.4 // from one end of its values to the other
	costOfRound    = 0.2 // when only one value is a power of two
)

// metric says how unlike two configs are. A parameter that matters has a large weight.
type metric struct {
	space   *Space
	weights []float64
}

func (m metric) cost(param, u, v int) float64 {
	if u == v {
		return 0
	}
	values := m.space.Params[param].Values
	distance := float64(abs(u-v)) / float64(len(values)-1)
	if _, isWord := values[u].(string); isWord {
		distance = 1 // words have no order
	}
	cost := costOfChange + costOfDistance*distance
	if m.space.round[param][u] != m.space.round[param][v] {
		cost += costOfRound
	}
	return m.weights[param] * cost
}

// learnMetric finds the weights that best explain groups of samples, each ranked by itself. It
// takes a few bounded steps up the likelihood, against a pull towards equal weights.
func learnMetric(space *Space, groups [][]sample) metric {
	const steps, pull = 10, 2
	m := metric{space, slices.Repeat([]float64{1}, len(space.Params))}
	for step := range steps {
		slopes := make([]float64, len(m.weights))
		for _, group := range groups {
			fit(m, group, nil).addSlopes(slopes)
		}
		for i, weight := range m.weights {
			slope := slopes[i]/float64(len(groups)) - pull*math.Log(weight)
			m.weights[i] *= math.Exp(math.Tanh(slope/4) / float64(2+step/2))
		}
	}
	return m
}

// addSlopes adds the derivative of the model's log likelihood by the log of each weight.
func (m *model) addSlopes(slopes []float64) {
	points := m.known.points
	upper := mat.NewTriDense(len(points), mat.Upper, nil)
	for i, row := range m.factor {
		for j, v := range row {
			upper.SetTri(j, i, v)
		}
	}
	var cholesky mat.Cholesky
	var inverse mat.SymDense
	if cholesky.SetFromU(upper); cholesky.InverseTo(&inverse) != nil {
		return // too near to singular to learn from
	}
	pulls, row := m.pulls(), make([]float64, len(points))
	for i, p := range points {
		for j, covariance := range m.known.covariance(row[:i], p, 0) {
			misfit := (pulls[i]*pulls[j] - inverse.At(i, j)) * covariance
			for param, value := range p {
				slopes[param] -= misfit * m.known.cost(param, value, points[j][param])
			}
		}
	}
}
