package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/output/export"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func init() { commands = append(commands, exportCommand) }

type exportFlags struct {
	filterFlags
	format  string
	output  string
	partial bool
	force   bool
}

func exportCommand(a *app) *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the winners as param_map.json, or in another format",
		Long:  exportHelp(),
		Args:  cobra.NoArgs,
		Example: `  tuna export
  tuna export --gpu h100 --shapes llama70b.yaml --format bundle -o llama70b.bundle
  tuna export --format flat --set format=fp4 -o -`,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	f.declare(cmd)
	f.jsonFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", export.DefaultFormat, "one of "+strings.Join(export.Names(), ", "))
	complete(cmd, "format", export.Names())
	flags.StringVarP(&f.output, "output", "o", "",
		"where to write, or - for stdout (default param_map.json, or a name that suits the format)")
	flags.BoolVar(&f.partial, "partial", false, "export even if some problems of --shapes have no winner")
	flags.BoolVar(&f.force, "force", false, "replace a file although it holds something that the store lacks")
	return cmd
}

func exportHelp() string {
	help := "Write the winners as param_map.json, or in another format. A failed export leaves the old file alone.\n"
	for _, format := range export.Formats() {
		help += fmt.Sprintf("\n  %-11s %s", format.Name, format.Summary)
	}
	return help
}

func (f *exportFlags) run(a *app, cmd *cobra.Command) error {
	request, err := f.request(a, cmd)
	if err != nil {
		return err
	}
	if !request.Format.OfTrials {
		for _, line := range request.Selection.IllegalWinners() {
			a.note("left out %s", line)
		}
	}
	if f.shapes != "" {
		if err := export.CheckCoverage(request.Selection.Problems, f.gpu, f.partial, a.note); err != nil {
			return err
		}
	}
	written, err := export.Run(cmd.Context(), request)
	if err != nil {
		return err
	}
	a.noteWritten(request.Format, written)
	if f.json {
		return a.printJSON(written)
	}
	return nil
}

func (f *exportFlags) request(a *app, cmd *cobra.Command) (export.Request, error) {
	format, err := export.Find(f.format)
	if err != nil {
		return export.Request{}, err
	}
	path := cmp.Or(f.output, format.DefaultPath)
	if meant, found := export.Suggested(path); found && !cmd.Flags().Changed("format") {
		return export.Request{}, input.Errorf("%s would hold JSON; add --format %s, or --format json if that is meant", path, meant.Name)
	}
	if err := checkStdoutIsFree(f.json, path); err != nil {
		return export.Request{}, err
	}
	selection, err := f.selectProblems(a, cmd)
	if err != nil {
		return export.Request{}, err
	}
	if !format.IsFolder() {
		err = export.CheckFilePath(path)
	}
	return export.Request{Format: format, Selection: selection, Path: path, Force: f.force, Stdout: a.stdout, Note: a.note}, err
}

func checkStdoutIsFree(asJSON bool, output string) error {
	if asJSON && output == export.Stdout {
		return input.Errorf("--json and -o - both write to stdout; give -o a file, or leave out --json")
	}
	return nil
}

func (a *app) noteWritten(format export.Format, w export.Written) {
	path := w.Path
	if path == export.Stdout {
		path = "stdout"
	}
	if format.OfTrials {
		a.note("wrote %s (problems: %d)", path, w.Problems)
	} else {
		a.note("wrote %s (winners: %d, stale: %d, replayed: %d)", path, w.Winners, w.Stale, w.Replayed)
		a.noteProvisional(w.Provisional)
	}
}
