package main

import (
	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/output/results"
)

func init() { commands = append(commands, statusCommand) }

func statusCommand(a *app) *cobra.Command {
	var f filterFlags
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show progress and winners so far, also during a tune",
		Args:    cobra.NoArgs,
		Example: "  tuna status\n  tuna status --gpu h100 --shapes llama70b.yaml --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			selection, err := f.selectProblems(a, cmd)
			if err != nil {
				return err
			}
			if f.json {
				return a.printJSON(results.StatusList(selection))
			}
			return a.printStatus(selection)
		},
	}
	f.declare(cmd)
	f.jsonFlag(cmd)
	return cmd
}

func (a *app) printStatus(selection *stored.Selection) error {
	if err := results.StatusTable(results.StatusList(selection).Results).Text(a.stdout); err != nil {
		return err
	}
	tally := stored.Count(selection.Problems)
	a.note("problems: %d, winners: %d, trials: %d", tally.Problems, tally.Winners, tally.Trials)
	if tally.Stale > 0 {
		a.note("stale winners: %d; the kernel's source or NVRTC has changed since, so tune them again", tally.Stale)
	}
	a.noteProvisional(tally.Provisional)
	for _, line := range selection.IllegalWinners() {
		a.note("%s", line)
	}
	for _, p := range selection.Problems {
		if cause := p.StoppedBy(); cause != "" {
			a.note("%s: %s", p.Key, cause)
		}
	}
	return nil
}

func (a *app) noteProvisional(count int) {
	if count > 0 {
		a.note("provisional winners: %d; the time ran out before their finals, which the next tune gives them", count)
	}
}
