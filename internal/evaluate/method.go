package evaluate

import "time"

// How every kind of kernel is screened and checked. docs/measuring.md gives the reasons.
const (
	ScreenLaunches = 2 // a kernel that leaves state behind is right only the first time
	ScreenRounds   = 3
	ScreenWindowUS = 300
	FinalWindowUS  = 2000
	ClearlySlower  = 1.4 // times the best

	LongCheckLaunches = 1000
	LongCheckTime     = 250 * time.Millisecond
)

// Method is how a worker compares outputs and takes samples. Each is sent it with a problem.
type Method struct {
	// One element may be out by this many tolerances, of its own size plus the typical size. Rounding
	// noise stays well inside that; a wrong tile in a large output, which the norm would hide, does not.
	ElementTolerances float64 `json:"element_tolerances"`

	// The copies of cold buffers total CachesToFill times L2, as far as their number allows.
	CachesToFill int64 `json:"caches_to_fill"`
	FewestCopies int64 `json:"fewest_copies"`
	MostCopies   int64 `json:"most_copies"`

	MostCalls int `json:"most_calls"` // in one graph
	// A rotation is cut short at this length. Reading all its copies takes under 1% of that, so it
	// no longer matters where they are read from.
	LongestUS float64 `json:"longest_us"`
	// A median of fewer rounds cannot set a disturbed one aside.
	FewestRounds int `json:"fewest_rounds"`
}

// TheMethod is the one that tuna uses.
var TheMethod = Method{
	ElementTolerances: 10,
	CachesToFill:      4,
	FewestCopies:      2,
	MostCopies:        256,
	MostCalls:         512,
	LongestUS:         10_000,
	FewestRounds:      3,
}
