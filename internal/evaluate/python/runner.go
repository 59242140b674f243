package python

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// runner runs Python kernels on one card, with a host for each.
type runner struct {
	card     *evaluate.Card
	hosts    map[*manifest.Kernel]*host
	problems sync.Map // *problem by *manifest.Instance
}

func (r *runner) prepare(ctx context.Context, in *manifest.Instance) (*problem, error) {
	p, err := problemOf(&r.problems, in)
	if err != nil {
		return nil, err
	}
	return p, p.prepare(ctx, r.hosts[in.Kernel])
}

func problemOf(problems *sync.Map, in *manifest.Instance) (*problem, error) {
	p, err := newProblem(in)
	if err != nil {
		return nil, err
	}
	entry, _ := problems.LoadOrStore(in, p)
	return entry.(*problem), nil
}

func (r *runner) Baselines(ctx context.Context, in *manifest.Instance) ([]evaluate.Baseline, error) {
	p, err := r.prepare(ctx, in)
	if err != nil {
		return nil, err
	}
	return p.baselines, nil
}

func (r *runner) Verify(
	ctx context.Context, in *manifest.Instance, configs []rules.Values, o evaluate.VerifyOptions,
) ([]plan.Reading, error) {
	if o.Launches > 0 {
		return r.each(ctx, in, configs, runRequest{Launches: o.Launches})
	}
	// One sample brings in the checks that a tune makes while it times.
	run := runRequest{Launches: evaluate.LongCheckLaunches, CheckSeconds: evaluate.LongCheckTime.Seconds(), Rounds: 1, WindowUS: evaluate.FinalWindowUS}
	readings, err := r.each(ctx, in, configs, run)
	for i := range readings {
		readings[i].Samples = nil
	}
	return readings, err
}

func (r *runner) Screen(
	ctx context.Context, in *manifest.Instance, configs []rules.Values, bestUS float64,
) ([]plan.Reading, error) {
	run := runRequest{Launches: evaluate.ScreenLaunches, Rounds: evaluate.ScreenRounds, WindowUS: evaluate.ScreenWindowUS, CutoffUS: evaluate.ClearlySlower * bestUS}
	return r.each(ctx, in, configs, run)
}

// each runs configs one at a time, in the order in which their compilations end. With an error come
// the readings of the configs before it.
func (r *runner) each(ctx context.Context, in *manifest.Instance, configs []rules.Values, run runRequest) ([]plan.Reading, error) {
	p, err := r.prepare(ctx, in)
	if err != nil {
		return nil, err
	}
	readings := make([]plan.Reading, len(configs))
	errs := make([]error, len(configs))
	var group sync.WaitGroup
	for i, config := range configs {
		group.Go(func() { readings[i], errs[i] = r.one(ctx, p, config, run) })
	}
	group.Wait()
	for i, reading := range readings {
		if p.byDefault && reading.Failure == plan.FailWrong {
			readings[i].Detail += plan.NoReference
		}
	}
	if unfinished := slices.IndexFunc(errs, func(err error) bool { return err != nil }); unfinished >= 0 {
		return readings[:unfinished], errs[unfinished]
	}
	return readings, nil
}

func (r *runner) one(ctx context.Context, p *problem, config rules.Values, run runRequest) (plan.Reading, error) {
	if err := p.check(config); err != nil {
		return plan.AsReading(err)
	}
	run.Configs = []values{values(config)}
	// Any number of launches is checked a second at a time, so that a long check is not taken for a hang.
	checkAll := run.CheckSeconds == 0
	run.CheckSeconds = cmp.Or(run.CheckSeconds, 1)
	worst := 0.0
	for {
		answer, err := r.hosts[p.in.Kernel].run(ctx, p, run)
		if err != nil {
			return plan.AsReading(err)
		}
		reading := answer.Readings[0]
		worst = max(worst, reading.RelError)
		reading.RelError = worst
		if reading.Failure != "" {
			return p.reading(reading), nil
		}
		run.Checked = reading.Checked
		if !checkAll || run.Checked >= run.Launches {
			p.verified.Store(config.String(), true)
			return p.reading(reading), nil
		}
	}
}

func (p *problem) reading(r reading) plan.Reading {
	return plan.Reading{
		Failure:  r.Failure,
		Detail:   r.Detail,
		RelError: r.RelError,
		Samples:  r.Samples,
		ByEvents: r.ByEvents,
		Note:     strings.Trim(p.note+"; "+r.Note, "; "),
	}
}

func (r *runner) Release(in *manifest.Instance) {
	if entry, found := r.problems.LoadAndDelete(in); found {
		r.hosts[in.Kernel].release(entry.(*problem).key)
	}
}

func (r *runner) Close() {
	for _, h := range r.hosts {
		h.close()
	}
}
