package main

import (
	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/paramstore"
)

func init() { commands = append(commands, mergeCommand) }

func mergeCommand(a *app) *cobra.Command {
	var c common
	cmd := &cobra.Command{
		Use: "merge SOURCE...", Short: "Merge stores and param maps into one store", Args: cobra.MinimumNArgs(1),
		Long: `Merge stores and param maps into --db. Of two winners, the one re-timed last stays. Neither the
order of the sources nor merging one twice makes a difference. If a source is damaged, nothing changes.`,
		Example: "  tuna merge --db all.db shard-*.db\n  tuna merge param_map.json",
		RunE: func(_ *cobra.Command, sources []string) error {
			if err := paramstore.Merge(c.db, sources...); err != nil {
				return err
			}
			store, err := paramstore.Open(c.db, paramstore.Options{ReadOnly: true})
			if err != nil {
				return err
			}
			problems, err := store.Problems()
			if err != nil {
				return err
			}
			return a.printTally(c.json, c.db+" now holds", problems)
		},
	}
	c.dbFlag(cmd)
	c.jsonFlag(cmd)
	return cmd
}
