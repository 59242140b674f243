package parammap

import (
	"maps"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

const (
	// nearRatio is how many times larger or smaller than its own a batch may be for a winner to suit it.
	nearRatio = 2
	// smallBatch is a tensor core's rows. A smaller batch takes about as long, so the same config suits it.
	smallBatch = 16
)

// farOffTest returns a function that says whether an entry is far off: its batch is not close to the
// problem's, and the kernel has another default config there. The default is all that a map knows of
// where a kernel needs other tiles, so a kernel with one default has no far-off entries.
func farOffTest(r *Rules, gpu GPU, problem Values) func(candidate) bool {
	if len(r.Dimensions) == 0 {
		return func(candidate) bool { return false }
	}
	batchName := r.Dimensions[0].Name
	asked, _ := expr.Float(problem[batchName])

	defaults := map[float64]Values{} // by batch; nil where it cannot be worked out
	defaultAt := func(batch float64) Values {
		if _, known := defaults[batch]; !known {
			moved := maps.Clone(problem)
			moved[batchName] = int64(batch)
			defaults[batch], _ = r.Complete(moved, gpu, nil)
		}
		return defaults[batch]
	}

	return func(c candidate) bool {
		if asked <= nearRatio*c.batch && c.batch <= max(nearRatio*asked, smallBatch) {
			return false
		}
		here, there := defaultAt(asked), defaultAt(c.batch)
		return here == nil || there == nil || !maps.EqualFunc(here, there, expr.Equal)
	}
}
