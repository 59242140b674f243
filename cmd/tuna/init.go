package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/kernels"
)

func init() { commands = append(commands, initCommand) }

func initCommand(a *app) *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use: "init [FOLDER]", Short: "Write a manifest, a kernel and a shapes file to start from", Args: cobra.MaximumNArgs(1),
		Long:    "Init writes a small working example into FOLDER, or the current one. It never replaces a file.",
		Example: "  tuna init saxpy && tuna tune --shapes saxpy/shapes.yaml\n  tuna init --from gemm my-gemm",
		RunE: func(_ *cobra.Command, args []string) error {
			return a.writeStarter(append(args, ".")[0], strings.ToLower(from))
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "copy out this built-in kernel: "+strings.Join(kernels.Builtins(), ", "))
	complete(cmd, "from", kernels.Builtins())
	return cmd
}

func (a *app) writeStarter(folder, from string) error {
	files, err := kernels.Starter(from)
	if err != nil {
		return err
	}
	manifest := "kernel.yaml"
	if files[manifest] == nil {
		manifest = from + "/" + manifest
	}
	if from != "" {
		files["shapes.yaml"] = shapes.Starter(from, manifest)
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
			return input.Errorf("%s exists, so nothing was written; name a new folder", filepath.Join(folder, name))
		}
	}
	for _, name := range names {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, files[name], 0o644); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout, path)
	}
	if from != "" {
		a.note("The copy is still named %s. Change `name` in %s to keep its results apart from the built-in kernel's.", from, manifest)
	}
	a.note("Next:\n  tuna space %s\n  tuna tune --shapes %s", filepath.Join(folder, manifest), filepath.Join(folder, "shapes.yaml"))
	return nil
}
