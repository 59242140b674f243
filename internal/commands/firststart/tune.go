package firststart

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/output/export"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/tuner"
)

const (
	// shortestSearch is for a start that lacks only a few problems. Compiling one config takes a second or two.
	shortestSearch = 5 * time.Second
	// longestCheck bounds the verifying of predicted configs, which no budget may cut short.
	longestCheck = time.Hour
)

// tune is the work of one start on its card.
type tune struct {
	*start
	run     *tuning.Run
	tasks   []*tuner.Task // all of the start's
	budgets index
}

func (s *start) tuneAndExport(ctx context.Context, on shelf, scratch string) (string, error) {
	run, err := tuning.Start(ctx, tuning.Request{
		Shapes: s.file, GPU: s.device.UUID, AllowBusy: true, Server: s.Server, Store: on.store(),
		Options: tuner.Options{Strategy: "auto", Seed: 1}, Began: time.Now(), Note: func(string, ...any) {},
	})
	if err != nil {
		return "", err
	}
	t := &tune{start: s, run: run, tasks: run.Tasks, budgets: on.readIndex()}
	if run.Load.Busy {
		if path := on.findBundle(s.key, 0); path != "" {
			run.Close()
			s.Note("will tune at a later start, since GPU %d is busy with %v", s.device.Index, run.Load)
			return path, nil
		}
		err = t.predictAside(ctx, scratch)
	} else {
		err = t.searchAndRecord(ctx, on)
	}
	run.Close()
	if err != nil {
		return "", err
	}
	bundle, err := t.export(ctx)
	if err != nil {
		return "", err
	}
	path, err := on.addBundle(s.key, t.leastBudget(t.tasks), bundle)
	if err == nil {
		s.Note("has its kernels, after %.0f s; later starts take them from %s", time.Since(run.Began).Seconds(), on.folder)
	}
	return path, err
}

// predictAside works on a copy of the store, since times from a busy card would mislead the later search.
func (t *tune) predictAside(ctx context.Context, scratch string) error {
	if t.Budget > 0 {
		t.Note("takes predicted configs, and will tune at a later start, since GPU %d is busy with %v", t.device.Index, t.run.Load)
	}
	aside := filepath.Join(scratch, "tuna.db")
	if err := paramstore.Merge(aside, t.run.Store); err != nil {
		return unusable{cause: err}
	}
	t.run.Store = aside
	if err := t.forgetBudgetsWithoutWinners(); err != nil {
		return err
	}
	return t.predict(ctx)
}

func (t *tune) searchAndRecord(ctx context.Context, on shelf) error {
	if err := t.forgetBudgetsWithoutWinners(); err != nil {
		return err
	}
	if err := t.search(ctx); err != nil {
		return err
	}
	if err := t.predict(ctx); err != nil {
		return err
	}
	return on.writeIndex(t.budgets)
}

// search spends what the problems are still owed of the budget, in proportion to their share of all.
func (t *tune) search(ctx context.Context) error {
	owed := t.tasksWhere(func(task *tuner.Task) bool { return t.budgets.Problems[budgetKey(task)] < t.Budget })
	if len(owed) == 0 {
		return nil
	}
	share := float64(len(owed)) / float64(len(t.tasks))
	limit := time.Duration(share * float64(t.Budget-t.leastBudget(owed)))
	limit = max(limit, min(shortestSearch, t.Budget))
	t.Note("is tuning %d of %d problems on GPU %d (%s), for up to %v; TUNA_TUNE_TIME sets that",
		len(owed), len(t.tasks), t.device.Index, t.device.Name, limit.Round(time.Second))
	t.run.Options.Deadline = t.run.Began.Add(limit)
	results, err := t.runOn(ctx, owed, newProgress(limit, t.Note).observe)
	if err != nil {
		return err
	}
	if wasDisturbed(results) {
		t.Note("will tune again at a later start, since another program has used GPU %d meanwhile", t.device.Index)
		return nil
	}
	for _, task := range owed {
		t.budgets.Problems[budgetKey(task)] = t.Budget
	}
	return nil
}

// wasDisturbed reports whether most winners were timed while another program loaded the card.
func wasDisturbed(results []tuner.Result) bool {
	disturbed := 0
	for _, r := range results {
		if r.Winner != nil && r.Winner.Busy {
			disturbed++
		}
	}
	return 2*disturbed > len(results)
}

// predict gives each problem that has no winner the likeliest config that passes the long check.
func (t *tune) predict(ctx context.Context) error {
	lacking, err := t.withoutWinners()
	if err != nil || len(lacking) == 0 {
		return err
	}
	t.Note("is verifying the predicted configs of %d problems", len(lacking))
	t.run.Options.Deadline = time.Now().Add(longestCheck)
	t.run.Options.AnyWinner = true
	results, err := t.runOn(ctx, lacking, nil)
	if err != nil {
		return err
	}
	for _, r := range results {
		if r.Winner == nil {
			return t.explain(r)
		}
	}
	return nil
}

func (t *tune) explain(r tuner.Result) error {
	var failed *tuner.AllFailed
	if errors.As(r.Err, &failed) {
		return printable.Errorf("no kernel works for %s: %w: %.500s", t.run.Name(r.Task), r.Err, failed.First.Detail)
	}
	return printable.Errorf("no kernel could be verified for %s: %w", t.run.Name(r.Task), r.Err)
}

func (t *tune) runOn(ctx context.Context, tasks []*tuner.Task, observe func(tuner.Result)) ([]tuner.Result, error) {
	t.run.Tasks = tasks
	results, err := t.run.Tune(ctx, observe)
	return results, unusableIf(err) // the tuner's own error is the store's
}

// withoutWinners returns the tasks for which the store has no winner of today's source and compiler.
func (t *tune) withoutWinners() ([]*tuner.Task, error) {
	selection, err := stored.Select(t.run.Store, stored.Filter{})
	if err != nil {
		return nil, unusable{cause: err}
	}
	builds := map[parammap.Key]paramstore.Build{}
	for _, p := range selection.Problems {
		if p.Winner != nil {
			builds[p.Key] = p.Winner.Build
		}
	}
	return t.tasksWhere(func(task *tuner.Task) bool { return builds[task.About.Key] != task.About.Build }), nil
}

// forgetBudgetsWithoutWinners has the problems whose winners are stale or lost tuned afresh.
func (t *tune) forgetBudgetsWithoutWinners() error {
	lacking, err := t.withoutWinners()
	for _, task := range lacking {
		delete(t.budgets.Problems, budgetKey(task))
	}
	return err
}

func (t *tune) tasksWhere(holds func(*tuner.Task) bool) []*tuner.Task {
	return slices.DeleteFunc(slices.Clone(t.tasks), func(task *tuner.Task) bool { return !holds(task) })
}

func budgetKey(task *tuner.Task) string { return task.About.Key.Kernel + " " + task.About.Key.Problem }

func (t *tune) leastBudget(tasks []*tuner.Task) time.Duration {
	var budgets []time.Duration
	for _, task := range tasks {
		budgets = append(budgets, t.budgets.Problems[budgetKey(task)])
	}
	return slices.Min(budgets)
}

func (t *tune) export(ctx context.Context) ([]byte, error) {
	selection, err := stored.Select(t.run.Store, stored.Filter{Jobs: t.file.Jobs, GPUs: []string{t.card.Name}, SMs: t.card.SMs})
	if err != nil {
		return nil, unusable{cause: err}
	}
	format, err := export.Find("bundle")
	if err != nil {
		return nil, err
	}
	var bundle bytes.Buffer
	_, err = export.Run(ctx, export.Request{Format: format, Selection: selection, Path: export.Stdout, Stdout: &bundle, Note: t.Note})
	return bundle.Bytes(), err
}
