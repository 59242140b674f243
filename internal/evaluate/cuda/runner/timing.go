package runner

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/worker"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// finalRun checks one launch before the rounds, since the repeated launch comes after them.
func finalRun(o evaluate.TimeOptions) worker.Run {
	return worker.Run{
		Launches: 1,
		Rounds:   max(o.Rounds, 1),
		WindowUS: evaluate.FinalWindowUS,
		Final:    true,
		Cublas:   o.Cublas,
		Floor:    o.Floor,
		Hot:      o.Hot,
	}
}

// Time verifies configs, times them and the baselines in turn, and verifies them again. Under a
// deadline it takes fewer rounds, or returns context.DeadlineExceeded if too few fit.
func (r *Runner) Time(
	ctx context.Context, in *manifest.Instance, configs []rules.Values, o evaluate.TimeOptions,
) (evaluate.Timing, error) {
	plans := r.startCompiling(ctx, in, configs...)
	open, err := r.problem(ctx, in)
	if err != nil {
		return evaluate.Timing{}, err
	}
	run := finalRun(o)
	timing, err := r.timeTogether(ctx, open, plans, run)
	if !isRejection(err) {
		return timing, err
	}
	// One of them brought the worker down. Each runs alone to show which, and the rest are timed again.
	if err := r.rejectCulprits(ctx, open, plans); err != nil {
		return evaluate.Timing{}, err
	}
	return r.timeTogether(ctx, open, plans, run)
}

// timeTogether runs the plans in one request. One that comes as a Rejection is left out, and has
// that for its reading.
func (r *Runner) timeTogether(ctx context.Context, open *worker.Open, plans []pendingPlan, run worker.Run) (evaluate.Timing, error) {
	timing := evaluate.Timing{
		Readings: make([]plan.Reading, len(plans)),
		Hot:      make([][]float64, len(plans)),
		CPU:      make([]float64, len(plans)),
		Flops:    open.Setup.Flops,
	}
	var places []int // of the run's plans, among all
	for i, pending := range plans {
		compiled, err := pending()
		if err == nil {
			run.Plans = append(run.Plans, compiled)
			places = append(places, i)
			continue
		}
		timing.Readings[i], err = plan.AsReading(err)
		if err != nil {
			return evaluate.Timing{}, err
		}
	}

	reply, err := r.run(ctx, open, run)
	if err != nil {
		return evaluate.Timing{}, err
	}
	for i, result := range reply.Results {
		timing.Readings[places[i]] = result.Reading
		timing.Hot[places[i]] = result.Hot
		timing.CPU[places[i]] = result.HostUS
	}
	timing.Cublas = reply.Cublas
	timing.Floor = reply.Floor
	timing.ClockShare = reply.ClockShare
	timing.Bytes = reply.Bytes
	return timing, nil
}

// rejectCulprits runs each plan alone, and puts a Rejection in the place of any that fails.
func (r *Runner) rejectCulprits(ctx context.Context, open *worker.Open, plans []pendingPlan) error {
	run := finalRun(evaluate.TimeOptions{Rounds: 1})
	for i, pending := range plans {
		reading, err := readingOf(r.runAlone(ctx, open, pending, run))
		if err != nil {
			return err
		}
		if reading.Failure != "" {
			rejection := &plan.Rejection{Failure: reading.Failure, Detail: reading.Detail}
			plans[i] = func() (plan.Plan, error) { return plan.Plan{}, rejection }
		}
	}
	return nil
}
