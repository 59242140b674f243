package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// The likeness of two configs is exp(-cost), where each parameter in which they differ adds:
const (
	costOfChange   = 0.06 // for any difference
	costOfDistance = 0.42 // from one end of its values to the other
	costOfRound    = 0.6  // when only one value is a power of two, as those suit the hardware's sizes
)

// metricSamples is how many of a problem's own results a metric is learnt from. The work is cubic in it.
const metricSamples = 64

// metric says how unlike two configs are. A parameter that matters has a large weight.
type metric struct {
	space   *Space
	weights []float64
}

func equalMetric(space *Space) metric {
	return metric{space: space, weights: slices.Repeat([]float64{1}, len(space.Params))}
}

// cost is what a parameter adds when one config has its value u and the other its value v.
func (m metric) cost(param, u, v int) float64 {
	if u == v {
		return 0
	}
	values := m.space.Params[param].Values
	distance := float64(abs(u-v)) / float64(len(values)-1)
	if isWord(values[u]) {
		distance = 1
	}
	cost := costOfChange + costOfDistance*distance
	if m.space.round[param][u] != m.space.round[param][v] {
		cost += costOfRound
	}
	return m.weights[param] * cost
}

// learnMetric finds the weights that best explain groups of samples, each scored by itself. It
// takes a few steps up the likelihood, in the logarithms of the weights so that they stay positive.
func learnMetric(space *Space, groups [][]sample) metric {
	const steps = 10
	const shrinkage = 3.5 // draws weights towards 1, since a few dozen samples would overfit them
	m := equalMetric(space)
	for step := range steps {
		gradient := make([]float64, len(m.weights))
		for _, group := range groups {
			if len(group) > 0 {
				fit(m, group, trendWith(m, nil)).addGradient(gradient)
			}
		}
		for i, weight := range m.weights {
			slope := gradient[i]/float64(len(groups)) - shrinkage*math.Log(weight)
			// tanh bounds a step, and later steps are shorter, so no line search is needed.
			m.weights[i] *= math.Exp(math.Tanh(slope/4) / float64(2+step/2))
		}
	}
	return m
}

// addGradient adds the derivative of the model's log likelihood by the log of each weight. That is
// ½ tr((ααᵀ - K⁻¹) ∂K), where α is the coefficients, and ∂K is -cost × likeness entry by entry.
// It leaves out the weights' small part in the trend.
func (m *model) addGradient(gradient []float64) {
	inverse, err := m.inverseCovariance()
	if err != nil {
		return // too near to singular to learn from
	}
	points := m.known.points
	alpha := m.coefficients()
	row := make([]float64, len(points))
	for i, p := range points {
		// K is symmetric and its diagonal has no cost, so the lower triangle is half of the trace.
		m.known.likeness(row[:i], p)
		for j, likeness := range row[:i] {
			misfit := (alpha[i]*alpha[j] - inverse.At(i, j)) * likeness
			for param, value := range p {
				gradient[param] -= misfit * m.known.metric.cost(param, value, points[j][param])
			}
		}
	}
}

// inverseCovariance returns K⁻¹.
func (m *model) inverseCovariance() (*mat.SymDense, error) {
	upper := mat.NewTriDense(len(m.factor), mat.Upper, nil)
	for i, row := range m.factor {
		for j, entry := range row {
			upper.SetTri(j, i, entry)
		}
	}
	var cholesky mat.Cholesky
	cholesky.SetFromU(upper)
	var inverse mat.SymDense
	err := cholesky.InverseTo(&inverse)
	return &inverse, err
}
