package evaluate

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/tuner"
)

// ForTuner puts a card and its runner behind the tuner's interface.
func ForTuner(card *Card, runner Runner) tuner.Card {
	d := card.Device
	return tuner.Card{Evaluator: onCard{card: card, runner: runner}, GPU: Spec(d), UUID: d.UUID, Driver: d.DriverRelease()}
}

type onCard struct {
	card   *Card
	runner Runner
}

var _ tuner.Confirmer = onCard{}

func (e onCard) Try(ctx context.Context, t *tuner.Task, configs []rules.Values, bestUS float64) ([]plan.Reading, error) {
	return e.runner.Screen(ctx, t.Instance, configs, bestUS)
}

func (e onCard) Race(ctx context.Context, t *tuner.Task, configs []rules.Values, rounds int) (tuner.Rounds, error) {
	timing, err := e.runner.Time(ctx, t.Instance, configs, TimeOptions{Rounds: rounds, Cublas: true})
	return tuner.Rounds{Readings: timing.Readings, Cublas: timing.Cublas, Flops: timing.Flops, Bytes: timing.Bytes}, err
}

func (e onCard) Confirm(ctx context.Context, t *tuner.Task, config rules.Values) (plan.Reading, error) {
	readings, err := e.runner.Verify(ctx, t.Instance, []rules.Values{config}, VerifyOptions{})
	if err != nil {
		return plan.Reading{}, err
	}
	return readings[0], nil
}

// Agree checks b against a, by making a the default config of a kernel that has no reference.
func (e onCard) Agree(ctx context.Context, t *tuner.Task, a, b rules.Values) (bool, error) {
	in, err := t.Instance.Kernel.Bind(t.Instance.Problem, t.Instance.GPU)
	if err != nil {
		return false, err
	}
	in.Default = a
	defer e.runner.Release(in)
	readings, err := e.runner.Verify(ctx, in, []rules.Values{b}, VerifyOptions{Launches: ScreenLaunches})
	// An error of its own means that a gives no answer to compare with, such as one that is all NaN.
	return err == nil && readings[0].Failure == "", ctx.Err()
}

func (e onCard) Busy() bool { return e.card.Busy() }

func (e onCard) Release(t *tuner.Task) { e.runner.Release(t.Instance) }
