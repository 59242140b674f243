package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/table"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() { commands = append(commands, diffCommand) }

func diffCommand(a *app) *cobra.Command {
	var c common
	var percent float64
	var check bool
	cmd := &cobra.Command{
		Use: "diff OLD NEW", Short: "Compare two param maps: entries added, lost, faster and slower", Args: cobra.ExactArgs(2),
		Example: "  tuna diff deployed.json param_map.json\n  tuna diff --check --threshold 3 deployed.json param_map.json",
		RunE: func(_ *cobra.Command, paths []string) error {
			if !(percent >= 0 && percent < 100) {
				return input.Errorf("--threshold is a percentage, from 0 to under 100")
			}
			before, err := parammap.Read(paths[0])
			if err != nil {
				return err
			}
			after, err := parammap.Read(paths[1])
			if err != nil {
				return err
			}
			changes := parammap.Diff(before, after, percent/100)
			if c.json {
				err = a.printJSON(changes)
			} else {
				err = a.printChanges(changes)
			}
			if err == nil && check && len(changes.Lost)+len(changes.Slower) > 0 {
				return fmt.Errorf("%d lost and %d slower", len(changes.Lost), len(changes.Slower))
			}
			return err
		},
	}
	cmd.Flags().Float64Var(&percent, "threshold", 1, "times within this percentage count as equal")
	cmd.Flags().BoolVar(&check, "check", false, "exit 1 if an entry is lost or slower")
	c.jsonFlag(cmd)
	return cmd
}

func (a *app) printChanges(c parammap.Changes) error {
	t, kinds, summary := table.Table{{"change", "name", "problem", "old µs", "new µs", "time", "what differs"}}, []string{"lost", "slower", "faster", "added", "changed"}, ""
	for i, changes := range [][]parammap.Change{c.Lost, c.Slower, c.Faster, c.Added, c.Changed} {
		for _, change := range changes {
			e, none := cmp.Or(change.New, change.Old), &parammap.Entry{}
			growth, details := "-", ""
			if change.Old != nil && change.New != nil {
				growth, details = fmt.Sprintf("%+.1f%%", 100*(change.New.TimeUS/change.Old.TimeUS-1)), entryDifferences(change.Old, change.New)
			}
			t.Add(kinds[i], e.Name, e.Key().String(), table.Figure("%.2f", cmp.Or(change.Old, none).TimeUS), table.Figure("%.2f", cmp.Or(change.New, none).TimeUS), growth, details)
		}
		if len(changes) > 0 {
			summary += fmt.Sprintf("%d %s, ", len(changes), kinds[i])
		}
	}
	if len(t) > 1 {
		if err := t.Text(a.stdout); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(a.stdout, "%s%d unchanged\n", summary, c.Unchanged)
	return err
}

func entryDifferences(before, after *parammap.Entry) string {
	var parts []string
	note := func(name string, x, y any) {
		if x, y := rules.Spell(cmp.Or(x, "none")), rules.Spell(cmp.Or(y, "none")); x != y {
			parts = append(parts, fmt.Sprintf("%s %s -> %s", name, x, y))
		}
	}
	both := maps.Clone(before.Config)
	maps.Copy(both, after.Config)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		note(name, before.Config[name], after.Config[name])
	}
	note("source", before.Source, after.Source)
	note("NVRTC", before.NVRTC, after.NVRTC)
	note("stale", before.Stale, after.Stale)
	return strings.Join(parts, ", ")
}
