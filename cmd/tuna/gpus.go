package main

import (
	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/output/results"
)

func init() { commands = append(commands, gpusCommand) }

func gpusCommand(a *app) *cobra.Command {
	var c common
	var check bool
	cmd := &cobra.Command{
		Use:     "gpus",
		Short:   "List the devices present, the known GPU names, and the driver and NVRTC found",
		Args:    cobra.NoArgs,
		Example: "  tuna gpus\n  tuna gpus --check && tuna tune --shapes llama70b.yaml",
		RunE: func(*cobra.Command, []string) error {
			if check {
				_, err := evaluate.Choose("")
				return err
			}
			return a.print(results.Machine{Machine: tuning.Survey()}, c.json)
		},
	}
	c.jsonFlag(cmd)
	cmd.Flags().BoolVar(&check, "check", false, "list nothing, and fail unless a GPU is present")
	return cmd
}
