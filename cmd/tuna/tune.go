package main

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

func init() { commands = append(commands, tuneCommand) }

// tuning is one run of the tune command.
type tuning struct {
	*app
	common
	options           tuner.Options
	budget            time.Duration
	replay, shard     string
	dryRun, allowBusy bool

	began         time.Time
	share, shares int
	kinds         []gpus.Spec
	noting        sync.Mutex
}

func tuneCommand(a *app) *cobra.Command {
	t := &tuning{app: a, shares: 1}
	cmd := &cobra.Command{
		Use: "tune", Short: "Find the fastest config for every problem of a shapes file", Args: cobra.NoArgs,
		Long: "Search each problem's configs, verify and time them, and store every trial and the winner.\n" +
			"Running the same command again resumes. Without --trials or --time, a search ends when it stops improving.",
		Example: `  tuna tune --gpu h100 --shapes llama70b.yaml
  tuna tune --shapes llama70b.yaml --set format=int4 --set group=128 --time 4m
  tuna tune --gpu a6000 --shapes llama70b.yaml --dry-run
  tuna tune --replay cache.json.gz --trials 100 --seed 7`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			t.began = time.Now()
			switch err := t.check(cmd); {
			case err != nil:
				return err
			case t.replay != "":
				return t.fromRecordings(cmd.Context())
			case t.dryRun:
				return t.compileOnly(cmd.Context())
			}
			return t.onCards(cmd.Context())
		},
	}
	t.dbFlag(cmd)
	t.gpuFlag(cmd, `the card, by name, index or UUID; a list of them; or "all" (default: the first device)`)
	t.shapesFlags(cmd, "the shapes file, or a built-in one such as llama70b.yaml")
	t.jsonFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&t.options.Strategy, "strategy", "auto", strings.Join(search.Strategies(), ", "))
	flags.IntVar(&t.options.Trials, "trials", 0, "at most this many configs per problem, stored ones and failures included")
	flags.DurationVar(&t.budget, "time", 0, "wall-clock budget for this run, such as 90s or 4m")
	flags.Uint64Var(&t.options.Seed, "seed", 1, "the same seed and the same measurements give the same search")
	flags.BoolVar(&t.dryRun, "dry-run", false, "only compile, for --gpu: needs no GPU and stores nothing")
	flags.StringVar(&t.replay, "replay", "", "take times from a recording (T4 or a Kernel Tuner cache), or a folder of them")
	flags.BoolVar(&t.options.Retime, "retime", false, "time the finalists again")
	flags.BoolVar(&t.options.RetryFailed, "retry-failed", false, "try failed configs again")
	flags.BoolVar(&t.allowBusy, "allow-busy", false, "tune on a card that another process is using; such trials are marked")
	flags.StringVar(&t.shard, "shard", "", "I/N: tune only this share of the problems, I from 0")
	complete(cmd, "strategy", search.Strategies())
	return cmd
}

func (t *tuning) check(cmd *cobra.Command) error {
	o, given := &t.options, cmd.Flags().Changed
	if t.shapes == "" && t.replay == "" {
		return input.Errorf("say what to tune: --shapes FILE, or a built-in one (%s); or --replay FILE", strings.Join(shapes.Builtins(), ", "))
	} else if t.dryRun && t.replay != "" {
		return input.Errorf("--dry-run compiles and --replay reads recorded times; give only one")
	}
	if o.Strategy = strings.ToLower(o.Strategy); !slices.Contains(search.Strategies(), o.Strategy) {
		return input.Errorf("unknown strategy %q; %s", o.Strategy, input.Hint(o.Strategy, search.Strategies()))
	}
	if given("trials") && o.Trials < 1 {
		return input.Errorf("--trials must be at least 1, not %d", o.Trials)
	}
	if given("time") && t.budget <= 0 {
		return input.Errorf("--time must be positive, not %v", t.budget)
	} else if t.budget > 0 {
		o.Deadline = t.began.Add(t.budget)
	}
	if given("shard") {
		share, shares, _ := strings.Cut(t.shard, "/")
		var errs [2]error
		t.share, errs[0] = strconv.Atoi(strings.TrimSpace(share))
		t.shares, errs[1] = strconv.Atoi(strings.TrimSpace(shares))
		if errors.Join(errs[:]...) != nil || t.share < 0 || t.share >= t.shares {
			return input.Errorf("--shard takes I/N with I from 0 to N-1, such as 0/4, not %q", t.shard)
		}
	}
	o.Cores = runtime.GOMAXPROCS(0)
	return nil
}

// shardOf deals the distinct problems out in turn, in the order given, and returns this run's.
func shardOf[T any](t *tuning, items []T, problem func(T) string) []T {
	turn := map[string]int{}
	return slices.DeleteFunc(items, func(item T) bool {
		key := problem(item)
		if _, seen := turn[key]; !seen {
			turn[key] = len(turn)
		}
		return turn[key]%t.shares != t.share
	})
}

// tune runs the tuner and prints the results, also those of a run that is interrupted.
func (t *tuning) tune(ctx context.Context, cards []tuner.Card, tasks []*tuner.Task) error {
	store, err := paramstore.Open(t.db, paramstore.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	if len(tasks) == 0 {
		t.note("shard %s has no problems", t.shard)
	}
	progress := t.newProgress(tasks)
	t.options.Observe = progress.observe
	outcomes, err := tuner.Run(ctx, store, cards, tasks, t.options)
	progress.close()
	if err != nil && ctx.Err() == nil {
		return err
	}
	if err != nil {
		t.note("every trial so far is stored in %s; the same command resumes", t.db)
	}
	return errors.Join(err, t.printResults(outcomes), t.explain(outcomes))
}

// name stands for a task in a line of text.
func (t *tuning) name(task *tuner.Task) string {
	name := strings.TrimSpace(task.About.Name + " " + problemText(task.About))
	if len(t.kinds) > 1 {
		name += " on " + task.About.GPU.Name
	}
	return name
}
