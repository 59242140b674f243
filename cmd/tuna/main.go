// Command tuna tunes GPU kernels. This package is its flags and its printing. Each subcommand has
// a file, which adds itself to commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tuna-autotuner/tuna/internal/evaluate/backends"
	"github.com/tuna-autotuner/tuna/internal/shutdown"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// version is the release's number. The Python distribution reads it from here.
const version = "1.0.0"

var commands []func(*app) *cobra.Command

// The exit statuses, besides those of a command that a signal stopped.
const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
)

func main() {
	backends.Serve()
	ctx := shutdown.OnSignal(func(stop shutdown.Interrupt) { fmt.Fprintln(os.Stderr, "tuna:", stop) })
	// An export must reach a pipe or a file byte for byte, but may also be sent to the screen.
	var stdout io.Writer = os.Stdout
	if term.IsTerminal(syscall.Stdout) {
		stdout = printable.Writer(os.Stdout)
	}
	os.Exit(run(ctx, os.Args[1:], stdout, os.Stderr))
}

// run runs one command line, and returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := rootCommand(a)
	root.SetArgs(args)

	// Cobra returns usage errors and a command's own alike. Those before this hook passes are usage errors.
	usageOK := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), refuseEmptyFlags(cmd))
		usageOK = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)

	var stop shutdown.Interrupt
	switch {
	case errors.As(context.Cause(ctx), &stop), errors.As(err, &stop):
		a.note("tuna: %v", stop)
		return stop.Status()
	case err == nil:
		return exitDone
	case !usageOK:
		a.note("tuna: %s\nSee '%s --help'.", printable.Lines(strings.TrimSpace(err.Error())), cmd.CommandPath())
		return exitBadInput
	}
	a.note("tuna: %v", err)
	if input.IsMistake(err) {
		return exitBadInput
	}
	return exitFailed
}

func rootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "tuna",
		Short:         "Tune GPU kernels for the shapes that a model runs",
		Example:       "  tuna tune --gpu a6000 --shapes llama70b.yaml\n  tuna export -o param_map.json",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, command := range commands {
		root.AddCommand(explainUsage(command(a)))
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	return root
}
