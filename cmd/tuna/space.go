package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/output/results"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
)

func init() { commands = append(commands, spaceCommand) }

func spaceCommand(a *app) *cobra.Command {
	var c common
	cmd := &cobra.Command{
		Use:   "space KERNEL",
		Short: "Count a kernel's legal configs, and what each rule rejects",
		Args:  cobra.ExactArgs(1),
		Long: "Space takes a manifest, a T1 file or a built-in kernel, and needs no GPU. A combination that\n" +
			"breaks several rules counts against one. A space too large to walk is estimated.",
		Example:           "  tuna space kernel.yaml\n  tuna space gemm --gpu a6000 --set m=128 --set format=int4",
		ValidArgsFunction: cobra.FixedCompletions(kernels.Builtins(), cobra.ShellCompDirectiveDefault),
		RunE:              func(_ *cobra.Command, args []string) error { return a.space(args[0], c) },
	}
	c.gpuFlag(cmd, "the known card whose limits apply (default h100)")
	cmd.Flags().StringArrayVar(&c.sets, "set", nil,
		"NAME=V[,V...]: give a dimension or attribute, or restrict a tunable parameter")
	c.jsonFlag(cmd)
	return cmd
}

func (a *app) space(kernel string, c common) error {
	gpu, known := gpus.Find(cmp.Or(c.gpu, "h100"))
	if !known {
		return input.Errorf("unknown GPU %q; %s", c.gpu, input.Hint(c.gpu, gpus.ShortNames()))
	}
	job, assumed, err := shapes.Example(kernel, c.sets)
	if err != nil {
		return err
	}
	if len(assumed) > 0 {
		a.note("assuming %s; --set gives other sizes", assumed)
	}
	if err := job.Kernel.Runnable(); err != nil {
		a.note("this kernel can be counted but not tuned: %v", err)
	}
	size, err := tuning.CountSpace(job, gpu)
	if err != nil {
		return err
	}
	return a.print(results.Space{SpaceSize: size}, c.json)
}
