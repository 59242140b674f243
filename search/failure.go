package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A failure says nothing of speed. The fastest config often uses nearly all of some resource, and
// lies right beside ones that need too much. So failures stay out of the model of scores, and have
// a model of their own.

// chancesToWork returns, for each candidate, the probability that it does not fail.
func (s *Search) chancesToWork(candidates []Point) []float64 {
	const leastChance = 0.01 // the model may be wrong, so nothing is ruled out
	chances := slices.Repeat([]float64{1}, len(candidates))
	samples := s.failureSamples()
	if !slices.ContainsFunc(samples, func(x sample) bool { return x.score == 1 }) {
		return chances
	}
	limit := fitResourceLimit(s.space, samples)

	// Not every failure is for want of a resource. A Gaussian process takes up what is left.
	for i := range samples {
		samples[i].score -= limit.chanceToExceed(samples[i].point)
	}
	rest := fit(equalMetric(s.space), samples, noTrend)
	coefficients := rest.coefficients()
	likeness := make([]float64, len(samples))
	for i, p := range candidates {
		rest.known.likeness(likeness, p)
		chanceToFail := limit.chanceToExceed(p) + floats.Dot(likeness, coefficients)
		chances[i] = min(max(1-chanceToFail, leastChance), 1)
	}
	return chances
}

// failureSamples scores a failure 1 and any other result 0. What fails for a neighbouring problem
// mostly fails here too, so its results count wherever this problem has none.
func (s *Search) failureSamples() []sample {
	const most = 200
	var samples []sample
	isKnown := map[string]bool{}
	for _, r := range slices.Concat(s.trainingSet(), s.neighbourResults) {
		if len(samples) == most || isKnown[r.Point.Key()] {
			continue
		}
		isKnown[r.Point.Key()] = true
		x := sample{point: r.Point}
		if r.failed() {
			x.score = 1
		}
		samples = append(samples, x)
	}
	return samples
}

// resourceLimit is a logistic regression of failures on the logarithms of the parameters. Threads,
// registers and shared memory grow as products of parameters, so a limit on one is near to a plane there.
type resourceLimit struct {
	coordinates [][]float64 // by parameter and value
	weights     []float64   // the intercept, then one for each parameter
}

// fitResourceLimit finds the most probable weights by Newton's method.
func fitResourceLimit(space *Space, samples []sample) resourceLimit {
	const steps = 8
	limit := resourceLimit{weights: make([]float64, 1+len(space.Params))}
	for _, param := range space.Params {
		limit.coordinates = append(limit.coordinates, logCoordinates(param))
	}
	for range steps {
		gradient, curvature := limit.derivatives(samples)
		var cholesky mat.Cholesky
		var step mat.VecDense
		if !cholesky.Factorize(curvature) || cholesky.SolveVecTo(&step, gradient) != nil {
			break
		}
		floats.Add(limit.weights, step.RawVector().Data)
	}
	return limit
}

// derivatives returns the gradient of the log posterior, and its second derivatives negated.
func (l resourceLimit) derivatives(samples []sample) (*mat.VecDense, *mat.SymDense) {
	// The prior's standard deviations, in log odds. Without it, a clean limit would have infinite weights.
	const ofIntercept, ofDoubling = 9.0, 3.0
	size := len(l.weights)
	gradient := make([]float64, size)
	curvature := mat.NewSymDense(size, nil)
	for i, weight := range l.weights {
		precision := 1 / (ofDoubling * ofDoubling)
		if i == 0 {
			precision = 1 / (ofIntercept * ofIntercept)
		}
		gradient[i] = -precision * weight
		curvature.SetSym(i, i, precision)
	}
	for _, x := range samples {
		inputs := l.inputs(x.point)
		chance := l.chanceToExceed(x.point)
		floats.AddScaled(gradient, x.score-chance, inputs)
		curvature.SymRankOne(curvature, chance*(1-chance), mat.NewVecDense(size, inputs))
	}
	return mat.NewVecDense(size, gradient), curvature
}

func (l resourceLimit) inputs(p Point) []float64 {
	inputs := append(make([]float64, 0, len(l.weights)), 1)
	for param, value := range p {
		inputs = append(inputs, l.coordinates[param][value])
	}
	return inputs
}

func (l resourceLimit) chanceToExceed(p Point) float64 {
	return 1 / (1 + math.Exp(-floats.Dot(l.weights, l.inputs(p))))
}

// logCoordinates places a parameter's values on a line, centred on 0. Positive numbers are one
// apart for each doubling. Any other list spans 1 in all.
func logCoordinates(param Param) []float64 {
	arePositive := !slices.ContainsFunc(param.Values, func(v any) bool { return number(v) <= 0 })
	coordinates := make([]float64, len(param.Values))
	for i, v := range param.Values {
		if arePositive {
			coordinates[i] = math.Log2(number(v))
		} else {
			coordinates[i] = param.position(i)
		}
	}
	floats.AddConst(-(floats.Min(coordinates)+floats.Max(coordinates))/2, coordinates)
	return coordinates
}
