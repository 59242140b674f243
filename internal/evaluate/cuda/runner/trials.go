package runner

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/worker"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Verify checks configs against the reference, on each of several launches in a row. With an error
// come the readings of the configs before it.
func (r *Runner) Verify(
	ctx context.Context, in *manifest.Instance, configs []rules.Values, o evaluate.VerifyOptions,
) ([]plan.Reading, error) {
	return r.runEach(ctx, in, configs, func(open *worker.Open, pending pendingPlan) (worker.Reply, error) {
		if o.Launches == 0 {
			return r.runAlone(ctx, open, pending, worker.Run{Launches: evaluate.LongCheckLaunches, CheckFor: evaluate.LongCheckTime})
		}
		return r.verifyExactly(ctx, open, pending, o.Launches)
	})
}

// verifyExactly first checks a few launches, since only their time tells a long check from a hang.
func (r *Runner) verifyExactly(ctx context.Context, open *worker.Open, pending pendingPlan, launches int) (worker.Reply, error) {
	reply, err := r.runAlone(ctx, open, pending, worker.Run{Launches: min(launches, evaluate.ScreenLaunches)})
	if err != nil || launches <= evaluate.ScreenLaunches || reply.Results[0].Reading.Failure != "" {
		return reply, err
	}
	return r.runAlone(ctx, open, pending, worker.Run{Launches: launches, PerLaunch: reply.Results[0].PerLaunch})
}

// Screen verifies configs and screens them with a few samples, or only one if a config is clearly
// slower than bestUS. With an error come the readings of the configs before it.
func (r *Runner) Screen(ctx context.Context, in *manifest.Instance, configs []rules.Values, bestUS float64) ([]plan.Reading, error) {
	run := worker.Run{Launches: evaluate.ScreenLaunches, Rounds: evaluate.ScreenRounds, WindowUS: evaluate.ScreenWindowUS, CutoffUS: evaluate.ClearlySlower * bestUS}
	return r.runEach(ctx, in, configs, func(open *worker.Open, pending pendingPlan) (worker.Reply, error) {
		return r.runAlone(ctx, open, pending, run)
	})
}

// runEach gives each config a request of its own, so that a crash has only one suspect.
func (r *Runner) runEach(
	ctx context.Context, in *manifest.Instance, configs []rules.Values, run func(*worker.Open, pendingPlan) (worker.Reply, error),
) ([]plan.Reading, error) {
	plans := r.startCompiling(ctx, in, configs...)
	open, err := r.problem(ctx, in)
	if err != nil {
		return nil, err
	}
	var readings []plan.Reading
	for _, pending := range plans {
		reading, err := readingOf(run(open, pending))
		if err != nil {
			return readings, err
		}
		readings = append(readings, reading)
	}
	return readings, nil
}

func (r *Runner) runAlone(ctx context.Context, open *worker.Open, pending pendingPlan, run worker.Run) (worker.Reply, error) {
	compiled, err := pending()
	if err != nil {
		return worker.Reply{}, err
	}
	run.Plans = []plan.Plan{compiled}
	return r.run(ctx, open, run)
}

// readingOf returns what a run of one plan showed, which a Rejection does too.
func readingOf(reply worker.Reply, err error) (plan.Reading, error) {
	if err != nil {
		return plan.AsReading(err)
	}
	return reply.Results[0].Reading, nil
}
