package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/output/starter"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
)

func init() { commands = append(commands, initCommand) }

func initCommand(a *app) *cobra.Command {
	var c common
	var from string
	var triton bool
	cmd := &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a manifest, a kernel and a shapes file to start from",
		Args:  cobra.MaximumNArgs(1),
		Long:  "Init writes a small working example into FOLDER, or the current one. It never replaces a file.",
		Example: "  tuna init saxpy && tuna tune --shapes saxpy/shapes.yaml\n" +
			"  tuna init --from gemm my-gemm\n  tuna init --triton matmul",
		RunE: func(_ *cobra.Command, args []string) error {
			folder := "."
			if len(args) > 0 {
				folder = args[0]
			}
			if triton && from != "" {
				return input.Errorf("--triton writes an example and --from copies a built-in kernel; give only one")
			}
			return a.writeStarter(folder, strings.ToLower(from), triton, c.json)
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "copy out this built-in kernel: "+strings.Join(kernels.Builtins(), ", "))
	cmd.Flags().BoolVar(&triton, "triton", false, "write an example in Triton, and not in CUDA")
	c.jsonFlag(cmd)
	complete(cmd, "from", kernels.Builtins())
	return cmd
}

func (a *app) writeStarter(folder, from string, triton, asJSON bool) error {
	write := func(folder string) (starter.Written, error) { return starter.Write(folder, from) }
	if triton {
		write = starter.WriteTriton
	}
	written, err := write(folder)
	if err != nil {
		return err
	}
	if err := a.print(written, asJSON); err != nil {
		return err
	}
	if from != "" {
		manifest, _ := filepath.Rel(folder, written.Manifest) // it cannot fail for a path within the folder
		a.note("The copy is still named %s. Change `name` in %s to keep its results apart from the built-in kernel's.",
			from, manifest)
	}
	a.note("Next:\n  tuna space %s\n  tuna tune --shapes %s", written.Manifest, written.Shapes)
	return nil
}
