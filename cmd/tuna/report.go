package main

import (
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/export"
	"github.com/tuna-autotuner/tuna/internal/report"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() { commands = append(commands, reportCommand) }

type reportFlags struct {
	storeFilter
	output string
}

func reportCommand(a *app) *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use: "report", Short: "Write one HTML page of charts and winners", Args: cobra.NoArgs,
		Long: `Write one HTML page that needs no network. For each kernel and GPU it shows the speed-up over
cuBLAS by batch size, the distance from the roofline, convergence, which parameters mattered and
failures by cause. A sortable table of winners follows. It also works during a tune.`,
		Example: "  tuna report\n  tuna report --gpu h100 --shapes llama70b.yaml -o llama70b.html",
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	f.flags(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "report.html", "where to write, or - for stdout")
	return cmd
}

func (f *reportFlags) run(a *app, cmd *cobra.Command) error {
	store, all, filter, err := f.read(a, cmd)
	if err != nil {
		return err
	}
	if err := f.checkOutput(f.output); err != nil {
		return err
	}
	problems, err := filter.Apply(export.Refresh(all))
	if err != nil {
		return err
	}
	tuned := map[parammap.Key]paramstore.Build{} // trials are found under the build that made them
	for _, p := range all {
		tuned[p.Key] = p.Build
	}
	if !slices.ContainsFunc(problems, func(p paramstore.Problem) bool { _, stored := tuned[p.Key]; return stored }) {
		return errors.New("there is nothing to report; see 'tuna status'")
	}
	source := report.Source{Name: filepath.Base(f.db), Problems: problems, Trials: func(key parammap.Key) ([]paramstore.Trial, error) {
		return store.Trials(key, tuned[key])
	}}
	write := func(w io.Writer) error { return report.Write(cmd.Context(), w, source) }
	if f.output == "-" {
		return write(a.stdout)
	}
	if err := export.ToFile(f.output, write); err != nil {
		return err
	}
	a.note("wrote %s (problems: %d)", f.output, len(problems))
	return nil
}
