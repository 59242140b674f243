package search

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// The variances of the unknown factors in a trend. Scores have a variance of 1.
const (
	// The level of the whole space, which is not that of the trials: a search seeks out the fast ones.
	levelVariance = 1.3
	// A parameter's slope from end to end. It lets "larger has been faster" reach values that are untried.
	slopeVariance = 0.5
	// The slope that all parameters share. Tiles, warps and stages must mostly grow together, so when a problem
	// wants more work in a block than its neighbours did, a few trials show it.
	growthVariance = 10
	// What a parameter's values gain or lose by being no power of two. It lets that reach values that are untried.
	roundVariance = 0.16
	// The share of the neighbours' ranking that carries over, about its mean of priorTrust.
	trustVariance = 0.08
	priorTrust    = 0.3
)

// Before any trial, a lopsided config is expected to be slow: each parameter at an end of its values adds
// to the score, and all leaning one way takes from it.
const (
	costOfEnd     = 0.12
	gainOfLeaning = 0.4
)

// trend is the part of a point's score that is shared across the space, where likeness reaches only
// to points nearby: a mean, plus each term times a factor that the results reveal.
type trend struct {
	mean  float64
	terms []float64 // each scaled by its factor's standard deviation
}

func (t trend) covariance(other trend) float64 { return floats.Dot(t.terms, other.terms) }

func noTrend(Point) trend { return trend{} }

// trendWith returns the trend of a model that has a metric and, if it is not nil, a prior.
func trendWith(m metric, prior *prior) func(Point) trend {
	return func(p Point) trend {
		t := trend{terms: append(make([]float64, 0, 2*len(p)+3), math.Sqrt(levelVariance))}
		for i, param := range m.space.Params {
			// With two values, likeness already says all that a slope would.
			if len(param.Values) > 2 && !isWord(param.Values[0]) {
				offset := param.position(p[i]) - 0.5
				t.terms = append(t.terms, math.Sqrt(slopeVariance*m.weights[i])*offset)
				t.mean += costOfEnd * square(2*offset)
			}
		}
		if prior == nil { // neighbours' rankings tell that better
			t.terms = m.appendUnround(t.terms, p)
		}
		leaning := m.leaning(p)
		t.terms = append(t.terms, math.Sqrt(growthVariance)*leaning)
		t.mean -= gainOfLeaning * square(2*leaning)
		if prior != nil {
			score := prior.score(p)
			t.mean += priorTrust * score
			t.terms = append(t.terms, math.Sqrt(trustVariance)*score)
		}
		return t
	}
}

// appendUnround adds a term for each parameter, which is 0 where the point's value is a power of two.
func (m metric) appendUnround(terms []float64, p Point) []float64 {
	for i, value := range p {
		term := math.Sqrt(roundVariance)
		if m.space.round[i][value] {
			term = 0
		}
		terms = append(terms, term)
	}
	return terms
}

// leaning says how far a point lies towards the large end of all its parameters, as far as each matters.
// Its spread over a space is that of one parameter's position, however many there are.
func (m metric) leaning(p Point) float64 {
	var sum, norm float64
	for i, param := range m.space.Params {
		if len(param.Values) > 1 && !isWord(param.Values[0]) {
			sum += m.weights[i] * (param.position(p[i]) - 0.5)
			norm += square(m.weights[i])
		}
	}
	if norm == 0 {
		return 0
	}
	return sum / math.Sqrt(norm)
}

func square(x float64) float64 { return x * x }
