package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/program"
	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/evaluate/python"
	"github.com/tuna-autotuner/tuna/internal/output/results"
	"github.com/tuna-autotuner/tuna/internal/prior"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/search"
)

func init() { commands = append(commands, tuneCommand) }

type tuneFlags struct {
	common
	request tuning.Request
	shard   string
	prior   string
	command []string
}

func tuneCommand(a *app) *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune [flags] [-- COMMAND...]",
		Short: "Find the fastest config for every problem of a shapes file, or every Triton kernel of a program",
		Long: "Search each problem's configs, verify and time them, and store every trial and the winner.\n" +
			"With a command, run it once and tune its Python's Triton launches; stop a server with Ctrl-C. 'tuna run' applies them.\n" +
			"Running the same command again resumes. Without --trials or --time, a search ends when it stops improving.",
		Example: `  tuna tune --gpu h100 --shapes llama70b.yaml
  tuna tune --shapes llama70b.yaml --set format=int4 --set group=128 --time 4m
  tuna tune --gpu a6000 --shapes llama70b.yaml --dry-run
  tuna tune -- python train.py
  tuna tune --replay cache.json.gz --trials 100 --seed 7`,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.request.Began = time.Now()
			f.command = args
			if err := f.check(cmd); err != nil {
				return err
			}
			if len(args) > 0 {
				return a.tuneProgram(cmd.Context(), f)
			}
			return a.tune(cmd.Context(), f)
		},
	}
	takeCommand(cmd, false)
	f.dbFlag(cmd)
	f.gpuFlag(cmd, `the card, by name, index or UUID; a list of them; or "all" (default: the first device)`)
	f.shapesFlags(cmd, "the shapes file, or a built-in one such as llama70b.yaml")
	f.jsonFlag(cmd)
	flags := cmd.Flags()
	options := &f.request.Options
	flags.StringVar(&options.Strategy, "strategy", "auto", strings.Join(search.Strategies(), ", "))
	flags.IntVar(&options.Trials, "trials", 0, "at most this many configs per problem, stored ones and failures included")
	flags.DurationVar(&f.request.Budget, "time", 0, "wall-clock budget for this run, such as 90s or 4m")
	flags.Uint64Var(&options.Seed, "seed", 1, "the same seed and the same measurements give the same search")
	flags.BoolVar(&f.request.DryRun, "dry-run", false, "only compile, for --gpu: needs no GPU and stores nothing")
	flags.StringVar(&f.request.Replay, "replay", "", "take times from a recording (T4 or a Kernel Tuner cache), or a folder of them")
	flags.BoolVar(&options.Retime, "retime", false, "time the finalists again")
	flags.BoolVar(&options.RetryFailed, "retry-failed", false, "try failed configs again")
	flags.BoolVar(&f.request.AllowBusy, "allow-busy", false, "tune on a card that another process is using; such trials are marked")
	flags.StringVar(&f.shard, "shard", "", "I/N: tune only this share of the problems, I from 0")
	flags.StringVar(&f.prior, "prior", "", "start each search from this file of 'tuna learn'")
	flags.BoolVar(&f.request.NoPrior, "no-prior", false, "do not start from what tuna has learnt of its own kernels")
	flags.BoolVar(&f.request.Widen, "widen", false, "for a program's kernels with @triton.autotune, try every product of the author's values")
	complete(cmd, "strategy", search.Strategies())
	return cmd
}

// check refuses flags that make no sense, and puts the strategy and the shard in the request's terms.
func (f *tuneFlags) check(cmd *cobra.Command) (err error) {
	given := cmd.Flags().Changed
	r := &f.request
	strategy := strings.ToLower(r.Options.Strategy)
	switch {
	case len(f.command) > 0 && (f.shapes != "" || r.Replay != ""):
		return input.Errorf("a command gives the problems to tune, and does not go with --shapes or --replay")
	case r.Widen && len(f.command) == 0 && !shapes.IsCapture(f.shapes):
		return input.Errorf("--widen is for a command, or for a folder of 'tuna capture'")
	case f.shapes == "" && r.Replay == "" && len(f.command) == 0:
		builtins := strings.Join(shapes.Builtins(), ", ")
		return input.Errorf("say what to tune: --shapes FILE, or a built-in one (%s); --replay FILE; or -- COMMAND", builtins)
	case r.DryRun && r.Replay != "":
		return input.Errorf("--dry-run compiles and --replay reads recorded times; give only one")
	case given("prior") && (r.DryRun || r.Replay != ""):
		return input.Errorf("--prior is for a tune on a card, and does not go with --dry-run or --replay")
	case !slices.Contains(search.Strategies(), strategy):
		return input.Errorf("unknown strategy %q; %s", strategy, input.Hint(strategy, search.Strategies()))
	case given("trials") && r.Options.Trials < 1:
		return input.Errorf("--trials must be at least 1, not %d", r.Options.Trials)
	case given("time") && r.Budget <= 0:
		return input.Errorf("--time must be positive, not %v", r.Budget)
	}
	r.Options.Strategy = strategy
	if given("prior") {
		if r.Prior, err = prior.Read(f.prior); err != nil {
			return err
		}
	}
	if given("shard") {
		r.Shard, err = tuning.ParseShard(f.shard)
	}
	return err
}

// tuneProgram records a command into the cache, and tunes that capture.
func (a *app) tuneProgram(ctx context.Context, f tuneFlags) error {
	if err := tuning.CheckPlace(f.gpu, f.db, f.request.DryRun); err != nil {
		return err
	}
	folder, release, err := program.InCache(f.command)
	if err != nil {
		return err
	}
	defer release()
	f.request.Compilers = &python.Compilers{}
	defer f.request.Compilers.Close()
	ctx, stopCompiling := context.WithCancel(ctx)
	defer stopCompiling()
	capture, err := program.Record(ctx, program.Request{
		Command: f.command, Folder: folder, Compilers: f.request.Compilers, Stdout: a.programsStdout(f.json), Stderr: a.stderr, Note: a.note,
	})
	if err != nil {
		return err
	}
	if err := capture.Text(a.stderr); err != nil || capture.Terminated {
		a.note("'tuna tune --shapes %s' tunes them", printable.ShellWord(folder))
		return cmp.Or(err, terminatedIf(true))
	}
	f.shapes = folder
	f.request.Began = time.Now() // the budget is for tuning, however long the program ran
	return a.tune(ctx, f)
}

func (a *app) tune(ctx context.Context, f tuneFlags) error {
	request := f.request
	request.Store = f.db
	request.GPU = f.gpu
	request.ShapesPath = f.shapes
	request.Sets = f.sets
	request.Note = a.note
	if f.shapes != "" {
		file, err := a.loadShapes(f.common)
		if err != nil {
			return err
		}
		request.Shapes = file
	}
	run, err := tuning.Start(ctx, request)
	if err != nil {
		return err
	}
	defer run.Close()
	if run.DryRun {
		return a.dryRun(ctx, run, f.json)
	}
	defer a.watchUpgrade(f.db)()
	return a.search(ctx, run, f.json)
}

// search prints a run's results, also those of one that is interrupted.
func (a *app) search(ctx context.Context, run *tuning.Run, asJSON bool) error {
	progress := results.NewProgress(run, a.stderr)
	outcomes, err := run.Tune(ctx, progress.Observe)
	progress.Clear()
	if err != nil && ctx.Err() == nil {
		return err
	}
	if err != nil {
		a.note("every trial so far is stored in %s; the same command resumes", run.Store)
	}
	return errors.Join(err, a.print(results.NewTune(run, outcomes), asJSON), results.Explain(run, outcomes))
}

func (a *app) dryRun(ctx context.Context, run *tuning.Run, asJSON bool) error {
	compiled, err := run.Compile(ctx)
	if err != nil {
		return err
	}
	out := results.NewDryRun(run, compiled)
	return errors.Join(a.print(out, asJSON), results.Explain(run, out.Outcomes))
}
