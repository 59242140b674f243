package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/bench"
	"github.com/tuna-autotuner/tuna/internal/output/results"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func init() { commands = append(commands, verifyCommand) }

const maxSample = 100_000

type verifyFlags struct {
	common
	request bench.Request
	options bench.VerifyOptions
}

func verifyCommand(a *app) *cobra.Command {
	var f verifyFlags
	configs := &f.request.Configs
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check winners, or random legal configs, against the reference",
		Args:  cobra.NoArgs,
		Long: "Verify runs configs on random data and compares their output with the kernel's reference.\n" +
			"It checks the stored winners, unless --sample or --config chooses others. Nothing is timed or stored.",
		Example: `  tuna verify
  tuna verify --repeat 100000
  tuna verify --shapes llama70b.yaml --set format=int4 --set group=128 --sample 20 --as t4
  compute-sanitizer tuna verify --shapes llama70b.yaml --set m=16 --config "tile_n=128 split=2" --once`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("sample") && (configs.Sample < 1 || configs.Sample > maxSample) {
				return input.Errorf("--sample must be from 1 to %d, not %d", maxSample, configs.Sample)
			}
			if cmd.Flags().Changed("repeat") && f.options.Repeat < 1 {
				return input.Errorf("--repeat must be at least 1, not %d", f.options.Repeat)
			}
			if f.options.Once && f.options.Repeat > 1 {
				return input.Errorf("--once makes a single launch and --repeat many; give only one")
			}
			configs.Winners = configs.Sample == 0 && len(configs.Typed) == 0
			return a.verify(cmd.Context(), f)
		},
	}
	f.dbFlag(cmd)
	f.gpuFlag(cmd, "the card to run on (default: the first)")
	f.shapesFlags(cmd, "the problems to check (default: all that are stored for the card)")
	f.jsonFlag(cmd)
	flags := cmd.Flags()
	flags.IntVar(&configs.Sample, "sample", 0, "check this many random legal configs of each problem")
	flags.Uint64Var(&configs.Seed, "seed", 1, "the same seed gives the same sample")
	flags.BoolVar(&configs.Searched, "searched", false, "sample only configs that a search would try")
	flags.StringArrayVar(&configs.Typed, "config", nil,
		`"NAME=V ..." or "default": check this config; parameters left out take their defaults`)
	flags.StringVar(&f.request.As, "as", "", "run this GPU's code paths, under its limits, on the card that is present")
	flags.IntVar(&f.options.Repeat, "repeat", 0,
		"check each of this many launches in a row (default: as many as a fraction of a second allows)")
	flags.BoolVar(&f.options.Once, "once", false,
		"launch each config once, in this process and with line info, for ncu or compute-sanitizer")
	complete(cmd, "as", gpus.ShortNames())
	return cmd
}

func (a *app) verify(ctx context.Context, f verifyFlags) error {
	session, err := a.openSession(ctx, f.common, f.request)
	if err != nil {
		return err
	}
	defer session.Close()
	verdicts, err := session.Verify(ctx, f.options)
	if err != nil {
		return err
	}
	return errors.Join(a.print(results.NewVerify(session, verdicts), f.json), bench.AllPassed(verdicts))
}
