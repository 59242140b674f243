package main

import (
	"errors"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/program"
	"github.com/tuna-autotuner/tuna/internal/shutdown"
)

func init() { commands = append(commands, captureCommand) }

func captureCommand(a *app) *cobra.Command {
	var c common
	var folder string
	cmd := &cobra.Command{
		Use:   "capture -o FOLDER -- COMMAND...",
		Short: "Record a Python program's Triton launches, to tune later",
		Long: "Run a command once, and keep each distinct Triton launch of its Python processes, with its arguments.\n" +
			"Stop a server with Ctrl-C. tune, verify and bench take the folder as --shapes.",
		Example: "  tuna capture -o launches -- python train.py\n  tuna tune --shapes launches",
		RunE: func(cmd *cobra.Command, args []string) error {
			request := program.Request{Command: args, Folder: folder, Stdout: a.programsStdout(c.json), Stderr: a.stderr, Note: a.note}
			capture, err := program.Record(cmd.Context(), request)
			if err != nil {
				return err
			}
			return errors.Join(a.print(capture, c.json), terminatedIf(capture.Terminated))
		},
	}
	takeCommand(cmd, true)
	cmd.Flags().StringVarP(&folder, "output", "o", "", "the folder to write")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	c.jsonFlag(cmd)
	return cmd
}

func terminatedIf(terminated bool) error {
	if terminated {
		return shutdown.Interrupt{Signal: syscall.SIGTERM}
	}
	return nil
}
