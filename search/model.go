package search

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// noise is the variance in a score that the model does not try to explain.
const noise = 0.02

// A sample's score is its rank, scaled to mean 0 and variance 1. Lower is faster.
type sample struct {
	point Point
	score float64
}

func byTime(results []Result) []Result {
	slices.SortStableFunc(results, func(a, b Result) int { return cmp.Compare(a.Time, b.Time) })
	return results
}

// ranks scores results that are sorted by time. Failures share the worst score.
func ranks(sorted []Result) []sample {
	samples := make([]sample, len(sorted))
	for i, r := range sorted {
		rank := (float64(i) + 0.5) / float64(len(sorted))
		if math.IsInf(r.Time, 1) {
			rank = 1
		}
		samples[i] = sample{r.Point, (rank - 0.5) * math.Sqrt(12)}
	}
	return samples
}

// model is a Gaussian process on ranks, which ignore how slow the slow configs are.
type model struct {
	known   *sites
	prior   *prior
	factor  [][]float64 // the Cholesky factor of the known sites' covariance, by rows
	surplus []float64   // the scores less their prior means, through that factor
	best    float64
}

func fit(metric metric, samples []sample, prior *prior) *model {
	points := make([]Point, len(samples))
	for i, s := range samples {
		points[i] = s.point
	}
	m := &model{known: locate(metric, points, prior), prior: prior, best: math.Inf(1)}
	for i, s := range samples {
		row, mean, variance := m.predict(s.point, m.known.expected[i], 1)
		own := math.Sqrt(max(variance, 0) + noise)
		m.factor, m.surplus = append(m.factor, append(row, own)), append(m.surplus, (s.score-mean)/own)
		m.best = min(m.best, s.score)
	}
	return m
}

// predict also expresses the point in the basis that makes the known sites independent, in a row
// with room for `spare` more.
func (m *model) predict(p Point, expected float64, spare int) (row []float64, mean, variance float64) {
	row = m.known.covariance(make([]float64, len(m.factor), len(m.factor)+spare), p, expected)
	for i, known := range m.factor {
		row[i] = (row[i] - floats.Dot(known[:i], row[:i])) / known[i]
	}
	return row, priorTrust*expected + floats.Dot(row, m.surplus), 1 + priorDoubt*expected*expected - floats.Dot(row, row)
}

// pulls returns the weights that turn a point's covariance with the known sites into its mean.
func (m *model) pulls() []float64 {
	x := slices.Clone(m.surplus)
	for i := len(x) - 1; i >= 0; i-- {
		x[i] /= m.factor[i][i]
		floats.AddScaled(x[:i], -x[i], m.factor[i][:i])
	}
	return x
}

// choose returns the n candidates with the highest expected improvement. Each pick is taken to
// turn out as predicted before the next is made, which spreads a batch out.
func (m *model) choose(candidates []Point, n int) []int {
	n = min(n, len(candidates))
	open, rows := locate(m.known.metric, candidates, m.prior), make([][]float64, len(candidates))
	means, variances := make([]float64, len(candidates)), make([]float64, len(candidates))
	for i, p := range candidates {
		rows[i], means[i], variances[i] = m.predict(p, open.expected[i], n)
	}
	var picks []int
	for best := m.best; len(picks) < n; {
		pick, most := 0, math.Inf(-1)
		for i := range candidates {
			if gain := improvement(best, means[i], variances[i]); gain > most && !slices.Contains(picks, i) {
				pick, most = i, gain
			}
		}
		picks, best = append(picks, pick), min(best, means[pick])
		known, own := rows[pick], math.Sqrt(max(variances[pick], 0)+noise)
		for i, covariance := range open.covariance(make([]float64, len(candidates)), candidates[pick], open.expected[pick]) {
			shared := (covariance - floats.Dot(rows[i], known)) / own
			rows[i], variances[i] = append(rows[i], shared), variances[i]-shared*shared
		}
	}
	return picks
}

func improvement(best, mean, variance float64) float64 {
	spread := math.Sqrt(max(variance, 1e-12))
	z := (best - mean) / spread
	return spread * (z*math.Erfc(-z/math.Sqrt2)/2 + math.Exp(-z*z/2)/math.Sqrt(2*math.Pi))
}
