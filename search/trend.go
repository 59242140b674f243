package search

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// The variances of the unknown factors in a trend. Scores have a variance of 1.
const (
	// The level of the whole space, which is not that of the trials: a search seeks out the fast ones.
	levelVariance = 0.5
	// A parameter's slope from end to end. It lets "larger has been faster" reach values that are untried.
	slopeVariance = 0.7
	// The share of the neighbours' ranking that carries over, about its mean of priorTrust.
	trustVariance = 0.15
	priorTrust    = 0.6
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
		t := trend{terms: append(make([]float64, 0, len(p)+2), math.Sqrt(levelVariance))}
		for i, param := range m.space.Params {
			// With two values, likeness already says all that a slope would.
			if len(param.Values) > 2 && !isWord(param.Values[0]) {
				t.terms = append(t.terms, math.Sqrt(slopeVariance*m.weights[i])*(param.position(p[i])-0.5))
			}
		}
		if prior != nil {
			score := prior.score(p)
			t.mean = priorTrust * score
			t.terms = append(t.terms, math.Sqrt(trustVariance)*score)
		}
		return t
	}
}
