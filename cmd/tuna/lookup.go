package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() { commands = append(commands, lookupCommand) }

type lookupFlags struct {
	common
	mapPath string
	kernel  string
}

// lookupAnswer is what lookup prints.
type lookupAnswer struct {
	*parammap.Result
	GPU string `json:"gpu"`
}

func lookupCommand(a *app) *cobra.Command {
	var f lookupFlags
	cmd := &cobra.Command{
		Use:   "lookup NAME=VALUE...",
		Short: "Show the config that production gets for a problem",
		Long: `Show the config that production gets for a problem, as JSON: its winner, else that of the nearest
tuned problem whose config is legal for it, else one from another GPU of the same compute
capability, else the kernel's default. A winner of a far-off batch size comes after the default.`,
		Example: "  tuna lookup --map param_map.json --gpu h100 --kernel gemm m=24 n=8192 k=8192 format=fp4",
		RunE:    func(_ *cobra.Command, args []string) error { return f.run(a, args) },
	}
	cmd.Flags().StringVar(&f.mapPath, "map", "param_map.json", "the param map")
	cmd.Flags().StringVar(&f.kernel, "kernel", "", "the kernel (default: the map's only one)")
	f.gpuFlag(cmd, "the GPU, which need not be present (default: the first that is present, or else the map's only one)")
	f.jsonFlag(cmd)
	return cmd
}

// card prefers a card that is present to the map's, and the driver's description of it to a guess.
func (f *lookupFlags) card(m *parammap.Map) (parammap.GPU, error) {
	gpu, err := m.GPU(f.gpu)
	_, isKnown := gpus.Find(gpu.Name)
	if f.gpu != "" && err == nil && (isKnown || slices.Contains(m.GPUs(), gpu)) {
		return gpu, nil
	}
	if present, _ := evaluate.Choose(f.gpu); len(present) == 1 {
		return evaluate.Spec(present[0]), nil
	}
	return gpu, err
}

func (f *lookupFlags) run(a *app, args []string) error {
	for _, arg := range args {
		_, value, _ := strings.Cut(arg, "=")
		if err := input.CheckThousands(value); err != nil {
			return err
		}
	}
	problem, err := rules.ParseValues(strings.Join(args, " "))
	if err != nil {
		return input.Errorf("%w", err)
	}
	m, err := parammap.Read(f.mapPath)
	if err != nil {
		return err
	}
	gpu, err := f.card(m)
	if err != nil {
		return fmt.Errorf("--gpu: %w", err)
	}
	result, err := stored.Lookup(m, gpu, f.kernel, problem)
	if err != nil {
		return err
	}
	return a.printJSON(lookupAnswer{Result: result, GPU: gpu.Name})
}
