package main

import (
	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/paramstore"
)

func init() { commands = append(commands, mergeCommand) }

type mergeFlags struct {
	common
	salvage bool
}

func mergeCommand(a *app) *cobra.Command {
	var f mergeFlags
	cmd := &cobra.Command{
		Use:   "merge SOURCE...",
		Short: "Merge stores and param maps into one store",
		Long: `Merge stores and param maps into --db. Of two winners, the one re-timed last stays, unless it is stale,
clearly slower or from a busy card, or a later trial found it wrong. Neither the order of the sources
nor merging one twice makes a difference.
If a source is damaged, nothing changes; --salvage takes what is whole of it.`,
		Args: cobra.MinimumNArgs(1),
		Example: `  tuna merge --db all.db shard-*.db
  tuna merge param_map.json
  tuna merge --salvage --db new.db damaged.db`,
		RunE: func(_ *cobra.Command, sources []string) error { return f.run(a, sources) },
	}
	f.dbFlag(cmd)
	f.jsonFlag(cmd)
	cmd.Flags().BoolVar(&f.salvage, "salvage", false, "take the whole records of damaged stores, and list what is lost")
	return cmd
}

func (f *mergeFlags) run(a *app, sources []string) error {
	if err := f.merge(a, sources); err != nil {
		return err
	}
	merged, err := stored.Select(f.db, stored.Filter{})
	if err != nil {
		return err
	}
	return a.printTally(f.json, f.db+" now holds", merged.Tuned)
}

func (f *mergeFlags) merge(a *app, sources []string) error {
	defer a.watchUpgrade(f.db)()
	if !f.salvage {
		return paramstore.Merge(f.db, sources...)
	}
	losses, err := paramstore.Salvage(f.db, sources...)
	for _, loss := range losses {
		a.note("lost: %s", loss)
	}
	return err
}
