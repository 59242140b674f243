package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/table"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

const dryRunTrials = 4 // without --trials

// dryRow's figures are the largest of its configs, and a config's the largest of its launches.
type dryRow struct {
	subject
	GPU      string `json:"gpu"`
	Compiled int    `json:"compiled"`
	Failed   int    `json:"failed"`
	dryUse
	Configs []dryConfig `json:"configs"`
	Error   string      `json:"error,omitempty"`
}

type dryUse struct {
	Registers   int `json:"registers"`
	SharedBytes int `json:"shared_bytes"`
	SpillBytes  int `json:"spill_bytes"`
}

func (u *dryUse) cover(v dryUse) {
	*u = dryUse{max(u.Registers, v.Registers), max(u.SharedBytes, v.SharedBytes), max(u.SpillBytes, v.SpillBytes)}
}

type dryConfig struct {
	Config rules.Values `json:"config"`
	dryUse
	Failure plan.Failure `json:"failure,omitempty"`
	Detail  string       `json:"detail,omitempty"`
}

// targets returns the kinds of card that --gpu names: known ones, or else ones that are present.
func (t *tuning) targets() (kinds []gpus.Spec, _ error) {
	for word := range strings.SplitSeq(t.gpu, ",") {
		found := make([]gpus.Spec, 0, 1)
		devices, err := rig.Choose(word)
		for _, d := range devices {
			found = append(found, rig.Spec(d))
		}
		if known, ok := gpus.Find(word); err != nil && ok {
			found = append(found, known)
		} else if err != nil && word == "" {
			return nil, input.Errorf("no GPU is present, so --dry-run needs --gpu NAME; %s", input.Hint("", gpus.ShortNames()))
		} else if err != nil {
			return nil, input.Errorf("the GPU %q is neither present nor known; %s", word, input.Hint(word, gpus.ShortNames()))
		}
		for _, kind := range found {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds, nil
}

func (t *tuning) compileOnly(ctx context.Context) error {
	jobs, err := t.jobs()
	if err != nil {
		return err
	}
	if t.kinds, err = t.targets(); err != nil {
		return err
	}
	var archs []int
	for _, kind := range t.kinds {
		archs = append(archs, kind.Arch)
		t.note("compiling for %s (sm_%d); nothing is run or stored", kind.Name, kind.Arch)
	}
	pool, err := t.openPool(0, archs...)
	if err != nil {
		return err
	}
	defer t.meter(pool)()
	if t.budget > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, t.options.Deadline)
		defer cancel()
	}
	tasks := tasksOf(jobs, t.kinds, pool)
	rows, outcomes := make([]dryRow, len(tasks)), make([]tuner.Result, len(tasks))
	var group errgroup.Group
	group.SetLimit(t.options.Cores)
	for i, task := range tasks {
		group.Go(func() error {
			rows[i], outcomes[i] = t.compileTask(ctx, pool, task)
			t.noting.Lock()
			defer t.noting.Unlock()
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			t.note("%s: %d compiled", t.name(task), rows[i].Compiled)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return errors.Join(t.printDry(rows, tasks), t.explain(outcomes))
}

func (t *tuning) compileTask(ctx context.Context, pool *compile.Pool, task *tuner.Task) (dryRow, tuner.Result) {
	row, outcome := dryRow{subject: subjectOfTask(task), GPU: task.About.GPU.Name, Configs: []dryConfig{}}, tuner.Result{Task: task}
	configs, err := t.drySample(task)
	built := make([]dryConfig, len(configs))
	var group errgroup.Group
	group.SetLimit(t.options.Cores)
	group.Go(func() error {
		if err != nil {
			return err
		}
		setup, err := task.Instance.Setup()
		if err == nil {
			_, err = pool.Link(ctx, task.About.GPU.Arch, setup.Launches())
		}
		return err
	})
	for i, config := range configs {
		group.Go(func() (err error) {
			built[i], err = compileConfig(ctx, pool, task, config)
			return err
		})
	}
	if outcome.Err = group.Wait(); errors.Is(outcome.Err, context.DeadlineExceeded) {
		outcome.Err = nil
	}
	for _, c := range slices.DeleteFunc(built, func(c dryConfig) bool { return c.Config == nil }) {
		if row.Configs = append(row.Configs, c); c.Failure == "" {
			row.Compiled++
			row.cover(c.dryUse)
		} else {
			row.Failed++
			outcome.Failures = append(outcome.Failures, paramstore.Trial{Config: c.Config, Failure: c.Failure, Detail: c.Detail})
		}
	}
	if row.Compiled == 0 && (outcome.Err == nil || row.Failed > 0) {
		outcome.Err = errors.New("no config compiled")
	}
	if outcome.Err != nil {
		row.Error = outcome.Err.Error()
	}
	return row, outcome
}

// drySample returns the default config and then random ones, or with --strategy exhaustive the first.
func (t *tuning) drySample(task *tuner.Task) (configs []rules.Values, _ error) {
	space, err := task.Space()
	if err != nil {
		return nil, err
	}
	strategy := "random"
	if t.options.Strategy == "exhaustive" {
		strategy = "exhaustive"
	}
	s, err := search.New(strategy, space, t.options.Seed)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	start, _ := space.Locate(task.Default)
	s.Start(start)
	for _, point := range s.Ask(cmp.Or(t.options.Trials, dryRunTrials)) {
		configs = append(configs, space.Config(point))
	}
	if len(configs) == 0 {
		return nil, tuner.ErrEmptySpace
	}
	return configs, nil
}

func compileConfig(ctx context.Context, pool *compile.Pool, task *tuner.Task, config rules.Values) (dryConfig, error) {
	p, err := task.Instance.Plan(config)
	if err != nil {
		return dryConfig{Config: config, Failure: plan.FailInvalid, Detail: err.Error()}, nil
	}
	used, err := pool.Link(ctx, task.About.GPU.Arch, p.Launches)
	if rejection := new(compile.Rejection); errors.As(err, &rejection) {
		return dryConfig{Config: config, Failure: rejection.Failure, Detail: rejection.Detail}, nil
	} else if err != nil {
		return dryConfig{}, err
	}
	c := dryConfig{Config: config}
	for i, u := range used {
		c.cover(dryUse{u.Registers, u.StaticShared + int(p.Launches[i].Shared), u.SpillBytes})
	}
	if limit := task.About.GPU.MaxShared; c.SharedBytes > limit {
		c.Failure, c.Detail = plan.FailRuntime, fmt.Sprintf("it needs %d bytes of shared memory, and the card has %d", c.SharedBytes, limit)
	}
	return c, nil
}

func (t *tuning) printDry(rows []dryRow, tasks []*tuner.Task) error {
	if t.json {
		return t.printJSON(results[dryRow]{t.kindNames(), rows})
	}
	text := table.Table{{"name", "problem", "target", "compiled", "failed", "max registers", "max shared", "max spill"}}
	for i, r := range rows {
		text.Add(r.Name, problemText(tasks[i].About), fmt.Sprint("sm_", tasks[i].About.GPU.Arch), fmt.Sprint(r.Compiled), fmt.Sprint(r.Failed),
			fmt.Sprint(r.Registers), fmt.Sprint(r.SharedBytes, " B"), fmt.Sprint(r.SpillBytes, " B"))
	}
	return text.Text(t.stdout)
}
