package tuner

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Evaluator runs configs. Its methods are called from several goroutines, but from one at a time
// for a task. A failure that is a config's own is a reading; anything else is an error.
type Evaluator interface {
	// Try verifies and screens configs. It may cut short one that is clearly slower than bestUS,
	// which is 0 at first. With an error it returns the readings that it has finished.
	Try(ctx context.Context, t *Task, configs []Values, bestUS float64) ([]Reading, error)
	// Race serves the finals: it verifies configs, and takes one sample of each in every round.
	Race(ctx context.Context, t *Task, configs []Values, rounds int) (Rounds, error)
	// Busy reports whether another process is using the card.
	Busy() bool
	// Release frees what a finished task holds.
	Release(t *Task)
}

// Confirmer is an Evaluator with a check that is too slow to make of every config. A config must
// pass it to win.
type Confirmer interface {
	// Confirm checks many launches in a row, since a race may spoil only a few. Samples are not needed.
	Confirm(ctx context.Context, t *Task, config Values) (Reading, error)
}

type (
	// Values is a problem or a config: a map from names to int64, float64, bool, string or []any.
	Values = rules.Values
	// GPU is a kind of card. Its Name and SMs identify it.
	GPU = gpus.Spec
	// Reading is what trying a config showed: a Failure with its Detail, or else Samples in
	// microseconds per call and the RelError of its output.
	Reading = plan.Reading
)

// The failures that a Reading can have.
const (
	FailCompile = plan.FailCompile
	FailRuntime = plan.FailRuntime
	FailTimeout = plan.FailTimeout
	FailWrong   = plan.FailWrong
	FailInvalid = plan.FailInvalid
)

// Rounds is a batch of rounds of the finals.
type Rounds struct {
	Readings     []Reading // one for each config
	Cublas       []float64 // nil where there is nothing to compare with
	Flops, Bytes float64   // of one call; 0 if unknown
}

// Card is an evaluator and what it stands for. Cards of one kind share that kind's tasks.
type Card struct {
	Evaluator
	GPU          GPU
	UUID, Driver string
}
