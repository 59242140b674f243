package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// noise is the variance in a score that the model does not try to explain.
const noise = 0.03

// model is a Gaussian process that predicts a point's score from the scores of known points. Two
// points' covariance is their likeness plus the covariance of their trends.
//
// With K the known points' covariance and L its Cholesky factor, it stores L and L⁻¹(scores - prior
// means). Both grow by a row for each point, so adding a point is the same work as predicting one.
type model struct {
	known     *pointSet
	trendOf   func(Point) trend
	trends    []trend     // of the known points
	factor    [][]float64 // L, by rows; row i has i+1 entries
	residuals []float64   // L⁻¹(scores - prior means)
	bestScore float64
}

// prediction is the distribution of one point's score.
type prediction struct {
	mean, variance float64
	trend          trend
	// row is L⁻¹ times the point's covariance with the known points. It becomes the next row of L
	// if the point becomes known.
	row []float64
}

// diagonal is the entry that ends the point's row of L.
func (p prediction) diagonal() float64 { return math.Sqrt(max(p.variance, 0) + noise) }

// fit returns the model of samples.
func fit(metric metric, samples []sample, trendOf func(Point) trend) *model {
	points := make([]Point, len(samples))
	for i, s := range samples {
		points[i] = s.point
	}
	m := &model{known: newPointSet(metric, points), trendOf: trendOf, bestScore: math.Inf(1)}
	for _, s := range samples {
		predicted := m.predict(s.point, 1)
		m.trends = append(m.trends, predicted.trend)
		diagonal := predicted.diagonal()
		m.factor = append(m.factor, append(predicted.row, diagonal))
		m.residuals = append(m.residuals, (s.score-predicted.mean)/diagonal)
		m.bestScore = min(m.bestScore, s.score)
	}
	return m
}

// predict returns the distribution of a point's score. Its row has room for `spare` more entries.
func (m *model) predict(p Point, spare int) prediction {
	row := make([]float64, len(m.factor), len(m.factor)+spare)
	own := m.trendOf(p)
	m.known.likeness(row, p)
	for i, known := range m.trends {
		row[i] += own.covariance(known)
	}
	for i, factorRow := range m.factor { // forward substitution
		row[i] = (row[i] - floats.Dot(factorRow[:i], row[:i])) / factorRow[i]
	}
	return prediction{
		mean:     own.mean + floats.Dot(row, m.residuals),
		variance: 1 + own.covariance(own) - floats.Dot(row, row),
		trend:    own,
		row:      row,
	}
}

// coefficients returns K⁻¹(scores - prior means). With no trend, their dot product with a point's
// likeness is its mean, which is far cheaper than predict when the variance is not needed.
func (m *model) coefficients() []float64 {
	x := slices.Clone(m.residuals)
	for i, factorRow := range slices.Backward(m.factor) { // back substitution
		x[i] /= factorRow[i]
		floats.AddScaled(x[:i], -x[i], factorRow[:i])
	}
	return x
}

// choose returns the indices of the n candidates with the highest expected improvement, given their
// chances to work at all. The pending points, and each pick before the next is made, are taken to
// turn out as predicted, which spreads the picks out.
func (m *model) choose(candidates []Point, chances []float64, n int, pending []Point, prefer preference) []int {
	n = min(n, len(candidates))
	points := slices.Concat(candidates, pending)
	set := newPointSet(m.known.metric, points)
	predictions := make([]prediction, len(points))
	for i, p := range points {
		predictions[i] = m.predict(p, n+len(pending))
	}
	var picks []int
	bestScore := m.bestScore
	take := func(pick int) {
		picks = append(picks, pick)
		bestScore = min(bestScore, predictions[pick].mean)
		assumeKnown(set, predictions, pick)
	}
	for i := range pending {
		take(len(candidates) + i)
	}
	for range n {
		take(prefer.pick(points, expectedImprovements(predictions, chances, bestScore, picks)))
	}
	return picks[len(pending):]
}

// expectedImprovements returns what each prediction has to gain, which is -Inf for those already picked.
func expectedImprovements(predictions []prediction, chances []float64, bestScore float64, picked []int) []float64 {
	improvements := make([]float64, len(predictions))
	for i, chance := range chances {
		improvements[i] = chance * predictions[i].expectedImprovement(bestScore)
	}
	for _, i := range picked {
		improvements[i] = math.Inf(-1)
	}
	return improvements
}

// assumeKnown updates the predictions of a set's points as if one of them had scored its mean.
// That moves no mean, but points that are like it become less uncertain.
func assumeKnown(set *pointSet, predictions []prediction, pick int) {
	known := predictions[pick]
	diagonal := known.diagonal()
	likeness := make([]float64, len(predictions))
	set.likeness(likeness, set.points[pick])
	for i := range predictions {
		p := &predictions[i]
		covariance := likeness[i] + p.trend.covariance(known.trend)
		entry := (covariance - floats.Dot(p.row, known.row)) / diagonal
		p.row = append(p.row, entry)
		p.variance -= entry * entry
	}
}

// expectedImprovement is the mean of max(bestScore - score, 0).
func (p prediction) expectedImprovement(bestScore float64) float64 {
	// Scores are scaled to the trials, which crowd round the best, so the rest of the space varies more than they do.
	const widening = 1.6
	deviation := widening * math.Sqrt(max(p.variance, 1e-12))
	z := (bestScore - p.mean) / deviation
	cumulative := math.Erfc(-z/math.Sqrt2) / 2
	density := math.Exp(-z*z/2) / math.Sqrt(2*math.Pi)
	return deviation * (z*cumulative + density)
}
