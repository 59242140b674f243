package parammap

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

// distanceResolution makes a tie of sums of logs that differ only by rounding.
const distanceResolution = 1e9

// candidate is an entry that may serve a problem, if its config is legal for it.
type candidate struct {
	*Entry
	otherGPU   bool
	otherShape bool    // it differs in more than the batch
	estimate   float64 // of its config's time at the problem's batch; +Inf if there is none
	covers     bool    // its batch is the problem's, or up to twice that, so its tiles hold the problem
	distance   float64 // in log space
	batch      float64
}

// candidates returns them in the order that Find describes.
func (m *Map) candidates(r *Rules, gpu GPU, kernel string, problem Values) []candidate {
	attributes := r.Attributed(problem)
	capability := gpu.Capability()
	var found []candidate
	for i := range m.Entries {
		e := &m.Entries[i]
		suitsCard := e.isFor(gpu) || gpu.Arch != 0 && e.Capability == capability
		if e.Kernel == kernel && suitsCard && maps.EqualFunc(attributes, r.Attributed(e.Problem), expr.Equal) {
			found = append(found, newCandidate(r, gpu, problem, e))
		}
	}
	slices.SortStableFunc(found, compareCandidates)
	return found
}

func newCandidate(r *Rules, gpu GPU, problem Values, e *Entry) candidate {
	batchDistance, shapeDistance := r.Distance(problem, e.Problem)
	c := candidate{
		Entry:      e,
		otherGPU:   !e.isFor(gpu),
		estimate:   math.Inf(1),
		otherShape: shapeDistance > 0,
		distance:   math.Round((batchDistance + shapeDistance) * distanceResolution),
	}
	if len(r.Dimensions) > 0 {
		asked, _ := expr.Float(problem[r.Dimensions[0].Name])
		c.batch, _ = expr.Float(e.Problem[r.Dimensions[0].Name])
		c.covers = !c.otherShape && asked <= c.batch && c.batch <= nearRatio*asked
		if r.Cost != nil && !c.otherShape && asked <= nearRatio*c.batch && c.batch <= nearRatio*asked {
			c.estimate = estimate(r, gpu, problem, e, asked/c.batch)
		}
	}
	return c
}

// estimate scales an entry's time by its config's cost, which counts waves of blocks, but by no less than the
// batch has grown. A problem's own winner gets 0, so that it always comes first.
func estimate(r *Rules, gpu GPU, problem Values, e *Entry, growth float64) float64 {
	if growth == 1 {
		return 0
	}
	costAt := func(sizes Values) float64 {
		value, _ := r.Completing(sizes, &gpu, e.Config).Eval(r.Cost)
		cost, _ := expr.Float(value)
		return cost
	}
	here, there := costAt(problem), costAt(e.Problem)
	if here <= 0 || there <= 0 {
		return math.Inf(1)
	}
	return e.TimeUS * max(here/there, growth)
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(
		compareBools(a.Replayed, b.Replayed),
		compareBools(a.otherGPU, b.otherGPU),
		compareBools(a.otherShape, b.otherShape),
		cmp.Compare(a.estimate, b.estimate),
		compareBools(!a.covers, !b.covers),
		cmp.Compare(a.distance, b.distance),
		cmp.Compare(b.batch, a.batch),
	)
}

func (c candidate) result(config Values) *Result {
	match := Nearest
	if !c.otherGPU && !c.otherShape && c.distance == 0 {
		match = Exact
	}
	return &Result{Match: match, Config: config, OtherGPU: c.otherGPU, Stale: c.Stale, Replayed: c.Replayed, Entry: c.Entry}
}
