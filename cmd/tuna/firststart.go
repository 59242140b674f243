package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/tuna-autotuner/tuna/internal/commands/firststart"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

func init() { commands = append(commands, firstStartCommand) }

type firstStartFlags struct {
	common
	budget string
	listed bool
}

// firstStartLine is one line of the command's output: notes for the server's log, and last the bundle.
type firstStartLine struct {
	Note   string `json:"note,omitempty"`
	Bundle string `json:"bundle,omitempty"`
}

// firstStartCommand is hidden, since only tuna_autotuner/first_start.py runs it.
func firstStartCommand(a *app) *cobra.Command {
	var f firstStartFlags
	cmd := &cobra.Command{
		Use:    "first-start MODEL",
		Short:  "Print the cached bundle of a model that a loader names, and tune it first if need be",
		Long:   "It prints no bundle for a model that no start has listed.",
		Args:   cobra.ExactArgs(1),
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request := firststart.Request{Model: args[0], GPU: f.gpu, Release: release(), Server: os.Getppid()}
			if request.Budget, err = firststart.ParseBudget(f.budget); err != nil {
				return err
			}
			if f.listed {
				if request.Shapes, err = io.ReadAll(cmd.InOrStdin()); err != nil {
					return err
				}
			}
			return a.firstStart(cmd.Context(), request)
		},
	}
	f.gpuFlag(cmd, "the card that will serve")
	cmd.Flags().StringVar(&f.budget, "time", "30s", "the budget, or 0 for the predicted configs")
	cmd.Flags().BoolVar(&f.listed, "listed", false, "read the model's shapes file from stdin")
	return cmd
}

func (a *app) firstStart(ctx context.Context, request firststart.Request) error {
	// A server that is killed must not leave its tuner on the card, holding the lock. Linux ties the signal to this thread.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGTERM), 0, 0, 0); err != nil {
		return err
	}
	lines := json.NewEncoder(a.stdout)
	request.Note = func(format string, args ...any) {
		_ = lines.Encode(firstStartLine{Note: "tuna " + printable.Sprintf(format, args...)})
	}
	path, err := firststart.Bundle(ctx, request)
	if errors.Is(err, firststart.ErrUnknownModel) {
		return nil
	}
	if err != nil {
		return err
	}
	return lines.Encode(firstStartLine{Bundle: path})
}

// release also tells builds between two releases apart, by their commits.
func release() string {
	if build, known := debug.ReadBuildInfo(); known {
		return version + " " + build.Main.Version
	}
	return version
}
