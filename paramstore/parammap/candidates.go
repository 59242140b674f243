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
		otherShape: shapeDistance > 0,
		distance:   math.Round((batchDistance + shapeDistance) * distanceResolution),
	}
	if len(r.Dimensions) > 0 {
		asked, _ := expr.Float(problem[r.Dimensions[0].Name])
		c.batch, _ = expr.Float(e.Problem[r.Dimensions[0].Name])
		c.covers = !c.otherShape && asked <= c.batch && c.batch <= nearRatio*asked
	}
	return c
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(
		compareBools(a.Replayed, b.Replayed),
		compareBools(a.otherGPU, b.otherGPU),
		compareBools(a.otherShape, b.otherShape),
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
