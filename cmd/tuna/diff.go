package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/output/results"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() { commands = append(commands, diffCommand) }

type diffFlags struct {
	common
	percent float64
	check   bool
}

func diffCommand(a *app) *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:     "diff OLD NEW",
		Short:   "Compare two param maps: entries added, lost, faster and slower",
		Args:    cobra.ExactArgs(2),
		Example: "  tuna diff deployed.json param_map.json\n  tuna diff --check --threshold 3 deployed.json param_map.json",
		RunE:    func(_ *cobra.Command, paths []string) error { return f.run(a, paths[0], paths[1]) },
	}
	cmd.Flags().Float64Var(&f.percent, "threshold", 1, "times within this percentage count as equal")
	cmd.Flags().BoolVar(&f.check, "check", false, "exit 1 if an entry is lost or slower")
	f.jsonFlag(cmd)
	return cmd
}

func (f *diffFlags) run(a *app, oldPath, newPath string) error {
	inRange := f.percent >= 0 && f.percent < 100 // and so not NaN
	if !inRange {
		return input.Errorf("--threshold is a percentage, from 0 to under 100")
	}
	before, err := parammap.Read(oldPath)
	if err != nil {
		return err
	}
	after, err := parammap.Read(newPath)
	if err != nil {
		return err
	}
	changes := parammap.Diff(before, after, f.percent/100)
	if err := f.print(a, changes); err != nil {
		return err
	}
	if f.check && len(changes.Lost)+len(changes.Slower) > 0 {
		return fmt.Errorf("%d lost and %d slower", len(changes.Lost), len(changes.Slower))
	}
	return nil
}

func (f *diffFlags) print(a *app, changes parammap.Changes) error {
	if f.json {
		return a.printJSON(changes)
	}
	if rows := results.DiffTable(changes); len(rows) > 1 {
		if err := rows.Text(a.stdout); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintln(a.stdout, results.DiffSummary(changes))
	return err
}
