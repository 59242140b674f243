// Command tuna tunes GPU kernels. Each subcommand has a file, which adds itself to commands.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rig"
)

var commands []func(*app) *cobra.Command

// app is where a command writes: results to stdout, progress and diagnostics to stderr.
type app struct{ stdout, stderr io.Writer }

// note writes one line of diagnostics.
func (a *app) note(format string, args ...any) { fmt.Fprintf(a.stderr, format+"\n", args...) }

func (a *app) printJSON(v any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func main() { os.Exit(start()) }

func start() int {
	rig.Serve()
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		cancel(interrupt{(<-signals).(syscall.Signal)})
		signal.Stop(signals) // a second one ends the process at once
	}()
	return run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

type interrupt struct{ syscall.Signal }

func (i interrupt) Error() string { return "stopped by a signal (" + i.String() + ")" }

// run returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a, started := &app{stdout, stderr}, false
	root := &cobra.Command{
		Use: "tuna", Short: "Tune GPU kernels for the shapes that a model runs", Version: version(),
		Example:      "  tuna tune --gpu a6000 --shapes llama70b.yaml\n  tuna export -o param_map.json",
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			started = err == nil
			return err
		},
	}
	for _, command := range commands {
		root.AddCommand(explainUsage(command(a)))
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	var stop interrupt
	switch {
	case errors.As(context.Cause(ctx), &stop):
		a.note("tuna: %v", stop)
		return 128 + int(stop.Signal)
	case err == nil:
		return 0
	case !started:
		a.note("tuna: %s\nSee '%s --help'.", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return 2
	}
	a.note("tuna: %v", err)
	if input.IsMistake(err) {
		return 2
	}
	return 1
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
