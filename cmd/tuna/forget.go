package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
)

func init() { commands = append(commands, forgetCommand) }

type forgetFlags struct {
	filterFlags
	all    bool
	dryRun bool
}

func forgetCommand(a *app) *cobra.Command {
	var f forgetFlags
	cmd := &cobra.Command{
		Use:   "forget",
		Short: "Drop the trials and winners that the filters select",
		Args:  cobra.NoArgs,
		Example: `  tuna forget --gpu a6000 --shapes llama70b.yaml
  tuna forget --kernel gemm --set format=nf4 --dry-run
  tuna forget --replayed`,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	f.declare(cmd)
	f.jsonFlag(cmd)
	cmd.Flags().BoolVar(&f.all, "all", false, "with no filter, drop everything")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only list what would be dropped")
	return cmd
}

func (f *forgetFlags) run(a *app, cmd *cobra.Command) error {
	filter, err := f.filter(a, cmd)
	if err != nil {
		return err
	}
	if filter.SelectsAll() && !f.all {
		return input.Errorf("say what to forget with --gpu, --kernel, --shapes, --set or --replayed, or pass --all")
	}
	if slices.ContainsFunc(filter.Jobs, func(job shapes.Job) bool { return len(job.Only) > 0 }) {
		return input.Errorf("forget drops whole problems, so --set cannot name a tunable parameter")
	}
	selection, err := stored.Select(f.db, filter)
	if err != nil {
		return err
	}
	for _, p := range selection.Tuned {
		a.note("%s", p.Key)
	}
	if f.dryRun {
		return a.printTally(f.json, "would forget", selection.Tuned)
	}
	defer a.watchUpgrade(f.db)()
	if err := stored.Forget(f.db, selection.Tuned); err != nil {
		return err
	}
	return a.printTally(f.json, "forgot", selection.Tuned)
}

// printTally says how much some problems hold.
func (a *app) printTally(asJSON bool, lead string, problems []paramstore.Problem) error {
	tally := stored.Count(problems)
	if asJSON {
		return a.printJSON(tally)
	}
	_, err := fmt.Fprintf(a.stdout, "%s problems: %d, winners: %d, trials: %d\n",
		printable.Line(lead), tally.Problems, tally.Winners, tally.Trials)
	return err
}
