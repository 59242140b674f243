package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() { commands = append(commands, forgetCommand) }

func forgetCommand(a *app) *cobra.Command {
	var f storeFilter
	var all, dryRun bool
	cmd := &cobra.Command{
		Use: "forget", Short: "Drop the trials and winners that the filters select", Args: cobra.NoArgs,
		Example: "  tuna forget --gpu a6000 --shapes llama70b.yaml\n  tuna forget --kernel gemm --set format=nf4 --dry-run\n  tuna forget --replayed",
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, stored, filter, err := f.read(a, cmd)
			switch {
			case err != nil:
				return err
			case !all && filter.GPUs == nil && filter.Jobs == nil && filter.Replayed == nil && f.sms == 0 && strings.Join(f.sets, "")+f.kernel == "":
				return input.Errorf("say what to forget with --gpu, --kernel, --shapes, --set or --replayed, or pass --all")
			case slices.ContainsFunc(filter.Jobs, func(job shapes.Job) bool { return len(job.Only) > 0 }):
				return input.Errorf("forget drops whole problems, so --set cannot name a tunable parameter")
			}
			problems, err := filter.Apply(stored)
			if err != nil {
				return err
			}
			// A problem of --shapes that the store lacks has no card.
			problems = slices.DeleteFunc(problems, func(p paramstore.Problem) bool { return p.GPU.Name == "" })
			for _, p := range problems {
				a.note("%s", p.Key)
			}
			if dryRun {
				return a.printTally(f.json, "would forget", problems)
			}
			if err := forgetProblems(f.db, problems); err != nil {
				return err
			}
			return a.printTally(f.json, "forgot", problems)
		},
	}
	f.flags(cmd)
	f.jsonFlag(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "with no filter, drop everything")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would be dropped")
	return cmd
}

func forgetProblems(path string, problems []paramstore.Problem) error {
	store, err := paramstore.Open(path, paramstore.Options{})
	if err != nil {
		return err
	}
	var keys []parammap.Key
	for _, p := range problems {
		keys = append(keys, p.Key)
	}
	return errors.Join(store.Forget(keys...), store.Close())
}

// printTally says how much some problems hold.
func (a *app) printTally(asJSON bool, what string, problems []paramstore.Problem) error {
	trials, winners := 0, 0
	for _, p := range problems {
		if trials += p.Trials; p.Winner != nil {
			winners++
		}
	}
	if asJSON {
		return a.printJSON(map[string]int{"problems": len(problems), "winners": winners, "trials": trials})
	}
	_, err := fmt.Fprintf(a.stdout, "%s problems: %d, winners: %d, trials: %d\n", what, len(problems), winners, trials)
	return err
}
