package main

import (
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/output/export"
	"github.com/tuna-autotuner/tuna/internal/output/report"
)

func init() { commands = append(commands, reportCommand) }

type reportFlags struct {
	filterFlags
	output string
	force  bool
}

// reportWritten is the output of report --json.
type reportWritten struct {
	Path string `json:"path"`
	stored.Tally
}

func reportCommand(a *app) *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write one HTML page of charts and winners",
		Long: `Write one HTML page that needs no network. It says how much faster each model is at each batch
size, where time is left, whether tuning is finished and what failed. A sortable table of problems
follows, and one filter drives it all. It also works during a tune.`,
		Args:    cobra.NoArgs,
		Example: "  tuna report\n  tuna report --gpu h100 --shapes llama70b.yaml -o llama70b.html",
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	f.declare(cmd)
	f.jsonFlag(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "report.html", "where to write, or - for stdout")
	cmd.Flags().BoolVar(&f.force, "force", false, "replace a file that is not a report")
	return cmd
}

func (f *reportFlags) run(a *app, cmd *cobra.Command) error {
	if err := checkStdoutIsFree(f.json, f.output); err != nil {
		return err
	}
	selection, err := f.selectProblems(a, cmd)
	if err != nil {
		return err
	}
	if err := export.CheckOutput(f.output, report.IsPage, selection, f.force); err != nil {
		return err
	}
	if len(selection.Tuned) == 0 {
		return errors.New("there is nothing to report; see 'tuna status'")
	}
	source := report.Source{
		Name:     filepath.Base(f.db),
		Problems: selection.Problems,
		Trials:   selection.Trials,
		Filter:   f.asTyped(cmd),
		Shapes:   f.file,
		All:      selection.All,
	}
	write := func(w io.Writer) error { return report.Write(cmd.Context(), w, source) }
	if f.output == export.Stdout {
		return write(a.stdout)
	}
	if err := export.ToFile(f.output, write); err != nil {
		return err
	}
	a.note("wrote %s (problems: %d)", f.output, len(selection.Problems))
	if f.json {
		return a.printJSON(reportWritten{Path: f.output, Tally: stored.Count(selection.Problems)})
	}
	return nil
}

// asTyped returns the flags that select problems. A page is shared, so it leaves out the folder of the shapes file.
func (f *reportFlags) asTyped(cmd *cobra.Command) string {
	var words []string
	for _, name := range []string{"gpu", "kernel", "sms", "replayed"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			words = append(words, "--"+name+"="+flag.Value.String())
		}
	}
	if f.shapes != "" {
		words = append(words, "--shapes "+filepath.Base(f.shapes))
	}
	for _, set := range f.sets {
		words = append(words, "--set "+set)
	}
	return strings.Join(words, " ")
}
