package main

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/output/export"
	"github.com/tuna-autotuner/tuna/internal/prior"
)

func init() { commands = append(commands, learnCommand) }

type learnFlags struct {
	filterFlags
	output string
	force  bool
}

func learnCommand(a *app) *cobra.Command {
	var f learnFlags
	cmd := &cobra.Command{
		Use:   "learn",
		Short: "Learn from a store's trials which configs to try first on new problems",
		Long: `Learn from a store's trials which configs to try first on new problems, and write that as a prior
for 'tuna tune --prior'. It needs the kernels' manifests, and no GPU.`,
		Args:    cobra.NoArgs,
		Example: "  tuna learn -o mine.prior\n  tuna tune --shapes other.yaml --prior mine.prior --trials 4",
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	f.declare(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "tuna.prior", "where to write")
	cmd.Flags().BoolVar(&f.force, "force", false, "replace a file that is not a prior")
	return cmd
}

func (f *learnFlags) run(a *app, cmd *cobra.Command) error {
	selection, err := f.selectProblems(a, cmd)
	if err != nil {
		return err
	}
	if err := export.CheckOutput(f.output, prior.Is, selection, f.force); err != nil {
		return err
	}
	lessons, err := selection.Lessons()
	if err != nil {
		return err
	}
	if len(lessons) == 0 {
		return errors.New("there is nothing to learn from; see 'tuna status'")
	}
	learnt := prior.Learn(lessons)
	for _, name := range slices.Sorted(maps.Keys(learnt.Kernels)) {
		k := learnt.Kernels[name]
		a.note("%s: %d configs, from %d trials of %d problems", name, len(k.Configs), k.Trials, k.Problems)
	}
	if f.output == export.Stdout {
		return learnt.Write(a.stdout)
	}
	return export.ToFile(f.output, learnt.Write)
}
