package search

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The model is a Gaussian process on ranks, which ignore how slow the slow configs are. Nothing is
// fitted: two configs are alike to the extent that each of their values is.
const (
	costOfDistance = 0.4 // from one end of a parameter's values to the other
	costOfChange   = 0.1 // for any difference
	costOfRound    = 0.2 // when only one value is a power of two
	noise          = 0.01
)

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

// site is a point with what the neighbouring problems expect of it.
type site struct {
	point    Point
	expected float64
}

type model struct {
	space   *Space
	prior   *prior
	step    []float64 // the cost of moving each parameter by one value
	sites   []site
	factor  [][]float64 // the Cholesky factor of the sites' covariance, by rows
	surplus []float64   // the scores less their prior means, through that factor
	best    float64
}

func fit(space *Space, samples []sample, prior *prior) *model {
	m := &model{space: space, prior: prior, best: math.Inf(1)}
	for _, p := range space.Params {
		m.step = append(m.step, costOfDistance/float64(max(len(p.Values)-1, 1)))
	}
	for _, s := range samples {
		at := m.locate(s.point)
		row := m.project(at)
		own := math.Sqrt(max(m.covariance(at, at)-floats.Dot(row, row), 0) + noise)
		m.surplus = append(m.surplus, (s.score-m.mean(at, row))/own)
		m.sites, m.factor, m.best = append(m.sites, at), append(m.factor, append(row, own)), min(m.best, s.score)
	}
	return m
}

func (m *model) locate(p Point) site {
	if m.prior == nil {
		return site{point: p}
	}
	return site{p, m.prior.expect(p)}
}

func (m *model) covariance(a, b site) float64 {
	cost := 0.0
	for i, u := range a.point {
		if v := b.point[i]; u != v {
			cost += costOfChange + m.step[i]*float64(abs(u-v))
			if m.space.round[i][u] != m.space.round[i][v] {
				cost += costOfRound
			}
		}
	}
	return math.Exp(-cost) + priorDoubt*a.expected*b.expected
}

// project expresses a site in the basis that makes the known sites independent.
func (m *model) project(at site) []float64 {
	row := make([]float64, len(m.sites), len(m.sites)+4)
	for i, known := range m.sites {
		row[i] = (m.covariance(at, known) - floats.Dot(m.factor[i][:i], row[:i])) / m.factor[i][i]
	}
	return row
}

func (m *model) mean(at site, row []float64) float64 {
	return priorTrust*at.expected + floats.Dot(row, m.surplus)
}

// choose returns the n candidates with the highest expected improvement. Each pick is taken to
// turn out as predicted before the next is made, which spreads a batch out.
func (m *model) choose(candidates []Point, n int) []int {
	sites, rows := make([]site, len(candidates)), make([][]float64, len(candidates))
	means, variances := make([]float64, len(candidates)), make([]float64, len(candidates))
	for i, p := range candidates {
		sites[i] = m.locate(p)
		rows[i] = m.project(sites[i])
		means[i], variances[i] = m.mean(sites[i], rows[i]), m.covariance(sites[i], sites[i])-floats.Dot(rows[i], rows[i])
	}
	var picks []int
	for best := m.best; len(picks) < min(n, len(candidates)); {
		pick, most := 0, math.Inf(-1)
		for i := range candidates {
			if gain := improvement(best, means[i], variances[i]); gain > most && !slices.Contains(picks, i) {
				pick, most = i, gain
			}
		}
		picks, best = append(picks, pick), min(best, means[pick])
		known, own := rows[pick], math.Sqrt(max(variances[pick], 0)+noise)
		for i := range candidates {
			shared := (m.covariance(sites[i], sites[pick]) - floats.Dot(rows[i], known)) / own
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
