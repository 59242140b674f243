package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/worker"
	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// ErrMemory means that a problem does not fit on the card.
var ErrMemory = errors.New("not enough GPU memory")

var errNotOpen = errors.New("the problem is not on the device")

func isRejection(err error) bool { return errors.As(err, new(*plan.Rejection)) }

// faultError makes a Rejection of the faults that a config can cause.
func faultError(reply worker.Reply) error {
	switch reply.Fault {
	case worker.None:
		return nil
	case worker.NotOpen:
		return errNotOpen
	case worker.NoMemory:
		return fmt.Errorf("%w: %s", ErrMemory, reply.Detail)
	case worker.Late:
		return context.DeadlineExceeded
	case worker.Tainted, worker.Dead:
		return &plan.Rejection{Failure: plan.FailRuntime, Detail: reply.Detail}
	}
	return errors.New(reply.Detail)
}

// blameRun makes a Rejection of a worker's hang or crash. A kill from outside is nobody's fault.
func blameRun(err error) error {
	switch {
	case errors.Is(err, child.ErrTimeout):
		return &plan.Rejection{Failure: plan.FailTimeout, Detail: "running: " + err.Error()}
	case errors.Is(err, child.ErrCrashed):
		return &plan.Rejection{Failure: plan.FailRuntime, Detail: "running: " + err.Error()}
	}
	return err
}

// setupError keeps a fault of the setup from being taken for a config's.
func setupError(err error) error {
	if rejection, ok := errors.AsType[*plan.Rejection](err); ok {
		err = errors.New(rejection.Detail)
	}
	return fmt.Errorf("preparing the test data and the reference: %w", err)
}
