package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() { commands = append(commands, lookupCommand) }

func lookupCommand(a *app) *cobra.Command {
	var c common
	var path, kernel string
	cmd := &cobra.Command{
		Use: "lookup NAME=VALUE...", Short: "Show the config that production gets for a problem",
		Long: `Show the config that production gets for a problem, as JSON: its winner, else that of the nearest
tuned problem whose config is legal for it, else one from another GPU of the same compute
capability, else the kernel's default.`,
		Example: "  tuna lookup --map param_map.json --gpu h100 --kernel gemm m=24 n=8192 k=8192 format=fp4",
		RunE: func(_ *cobra.Command, args []string) error {
			problem, err := rules.ParseValues(strings.Join(args, " "))
			if err != nil {
				return input.Errorf("%w", err)
			}
			m, err := parammap.Read(path)
			if err != nil {
				return err
			}
			gpu, err := m.GPU(c.gpu)
			if err != nil {
				return fmt.Errorf("--gpu: %w", err)
			}
			if kernel, err = mapKernel(m, kernel); err != nil {
				return err
			}
			result, err := m.Find(gpu, kernel, problem)
			if err != nil {
				return err
			}
			if result.Entry != nil && !result.Replayed && m.Kernels[kernel].Builtin {
				if k, err := kernels.Load(kernel); err == nil && k.Hash != result.Entry.Source {
					result.Stale = true
				}
			}
			return a.printJSON(struct {
				*parammap.Result
				GPU string `json:"gpu"`
			}{result, gpu.Name})
		},
	}
	cmd.Flags().StringVar(&path, "map", "param_map.json", "the param map")
	cmd.Flags().StringVar(&kernel, "kernel", "", "the kernel (default: the map's only one)")
	c.gpuFlag(cmd, "the GPU, which need not be present (default: the map's only one)")
	c.jsonFlag(cmd)
	return cmd
}

// mapKernel returns the map's spelling of a kernel's name.
func mapKernel(m *parammap.Map, typed string) (string, error) {
	names := m.KernelNames()
	if typed == "" && len(names) != 1 {
		return "", input.Errorf("say which --kernel: %s", input.Hint("", names))
	}
	i := slices.IndexFunc(names, func(name string) bool { return typed == "" || strings.EqualFold(name, typed) })
	if i < 0 || slices.Contains(names, typed) {
		return typed, nil
	}
	return names[i], nil
}
