package plan

import "errors"

// Failure names why a config has no time. The names are T4's.
type Failure string

// The ways in which a config fails.
const (
	FailCompile Failure = "compile"
	FailRuntime Failure = "runtime"
	FailTimeout Failure = "timeout"
	FailWrong   Failure = "correctness"
	FailInvalid Failure = "constraints"
)

// Reading is what trying a config showed: a failure, or microseconds per call.
type Reading struct {
	Failure  Failure
	Detail   string
	RelError float64
	Samples  []float64
	Uses     Resources // only a dry run reports them
	ByEvents bool      // the call could not be captured in a graph, so the samples include any gaps between its launches
	Note     string    // what a reader of the result should know
}

// NoReference ends the Detail of a config whose output differs from that of the config which stands in for a reference.
const NoReference = "; the kernel has no reference, so this is against the default config's output"

// Resources is what compiled code takes of a card.
type Resources struct {
	Registers   int `json:"registers"`
	SharedBytes int `json:"shared_bytes"`
	SpillBytes  int `json:"spill_bytes"`
}

// Max returns the larger of each figure.
func (r Resources) Max(other Resources) Resources {
	return Resources{
		Registers:   max(r.Registers, other.Registers),
		SharedBytes: max(r.SharedBytes, other.SharedBytes),
		SpillBytes:  max(r.SpillBytes, other.SpillBytes),
	}
}

// Rejection is a failure that is the config's own, and would happen again.
type Rejection struct {
	Failure Failure
	Detail  string
}

func (r *Rejection) Error() string { return r.Detail }

// AsReading turns a Rejection into a reading, and leaves other errors as they are.
func AsReading(err error) (Reading, error) {
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		return Reading{Failure: rejection.Failure, Detail: rejection.Detail}, nil
	}
	return Reading{}, err
}
