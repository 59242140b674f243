package main

import (
	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/program"
	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() { commands = append(commands, runCommand) }

func runCommand(a *app) *cobra.Command {
	var c common
	var mapPath string
	cmd := &cobra.Command{
		Use:   "run [--db FILE | --map FILE] -- COMMAND...",
		Short: "Run a Python program with its Triton kernels' winners",
		Long: "Run a command, and give each Triton launch of its Python processes the winner from 'tuna tune -- COMMAND'.\n" +
			"A launch with no fresh winner runs as it would without tuna. The exit status is the command's.",
		Example: "  tuna run -- python train.py\n  tuna run --map param_map.json -- torchrun --nproc-per-node 8 train.py",
		RunE: func(_ *cobra.Command, args []string) error {
			m, source, err := readWinners(c.db, mapPath)
			if err != nil {
				return err
			}
			winners := program.Winners(m)
			if len(winners) == 0 {
				a.note("tuna: %s has no winner of a program's kernel; 'tuna tune -- COMMAND' finds them", source)
			}
			return program.Become(args, winners)
		},
	}
	takeCommand(cmd, true)
	c.dbFlag(cmd)
	cmd.Flags().StringVar(&mapPath, "map", "", "take the winners from a file of 'tuna export'")
	cmd.MarkFlagsMutuallyExclusive("db", "map")
	return cmd
}

func readWinners(db, mapPath string) (_ *parammap.Map, source string, _ error) {
	if mapPath != "" {
		m, err := parammap.Read(mapPath)
		return m, mapPath, err
	}
	selection, err := stored.Select(db, stored.Filter{})
	if err != nil {
		return nil, db, err
	}
	return paramstore.NewMap(selection.Problems), db, nil
}
