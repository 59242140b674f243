package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/output/results"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/bench"
	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func init() { commands = append(commands, benchCommand) }

var benchFormats = []string{"table", "markdown", "csv", "json"}

type benchFlags struct {
	common
	configs []string
	format  string
	noBatch bool

	rule               bench.Rule
	maxNoise, minClock float64 // in percent, where the rule has shares
}

func benchCommand(a *app) *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Time winners beside cuBLAS and the read floor, in one run",
		Args:  cobra.NoArgs,
		Long: "Bench verifies each problem's winner, then times it with cold weights, in turns with cuBLAS and with a\n" +
			"kernel that only reads the problem's bytes. Totals weigh each shape by its count. Nothing is stored.",
		Example: `  tuna bench --shapes llama70b.yaml
  tuna bench --shapes llama70b.yaml --set m=16 --config default --config "tile_n=128 split=2"
  tuna bench --min-time 50ms --timeout 1s --format csv > times.csv`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			return a.bench(cmd.Context(), f)
		},
	}
	f.dbFlag(cmd)
	f.gpuFlag(cmd, "the card to run on (default: the first)")
	f.shapesFlags(cmd, "the problems to time (default: all that are stored for the card)")
	f.jsonFlag(cmd)
	flags := cmd.Flags()
	nvbench := bench.Nvbench
	flags.StringArrayVar(&f.configs, "config", nil, `"NAME=V ..." or "default": also time this config; needs no store`)
	flags.StringVar(&f.format, "format", "table", "how to print: "+strings.Join(benchFormats, ", "))
	flags.IntVar(&f.rule.MinSamples, "min-samples", nvbench.MinSamples, "take at least this many samples")
	flags.DurationVar(&f.rule.MinTime, "min-time", nvbench.MinTime, "time each config for at least this long")
	flags.Float64Var(&f.maxNoise, "max-noise", 100*nvbench.MaxNoise, "then stop once noise is at most this, in percent")
	flags.DurationVar(&f.rule.Timeout, "timeout", nvbench.Timeout, "stop sampling a problem after this long in any case")
	flags.Float64Var(&f.minClock, "min-clock", 100*nvbench.MinClock,
		"discard samples taken below this percentage of the default clock")
	flags.BoolVar(&f.noBatch, "no-batch", false, "leave out the batch time, for which weights stay in L2")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	complete(cmd, "format", benchFormats)
	return cmd
}

// check refuses flags that make no sense, and completes the format and the rule.
func (f *benchFlags) check() error {
	f.format = strings.ToLower(f.format)
	if f.json {
		f.format = "json"
	}
	if !slices.Contains(benchFormats, f.format) {
		return input.Errorf("--format cannot be %q; %s", f.format, input.Hint(f.format, benchFormats))
	}
	f.rule.MaxNoise = f.maxNoise / 100
	f.rule.MinClock = f.minClock / 100
	return f.rule.Check()
}

func (a *app) bench(ctx context.Context, f benchFlags) error {
	request := bench.Request{Configs: selection.Request{Winners: true, Typed: f.configs}}
	session, err := a.openSession(ctx, f.common, request)
	if err != nil {
		return err
	}
	defer session.Close()
	timed, err := session.Time(ctx, bench.TimeOptions{Rule: f.rule, Hot: !f.noBatch})
	if err != nil {
		return err
	}
	out := results.NewBench(session.Device.Name, timed)
	return errors.Join(a.printBench(out, f.format), out.AllTimed())
}

func (a *app) printBench(out results.Bench, format string) error {
	switch format {
	case "csv":
		return out.CSV(a.stdout)
	case "markdown":
		return out.Markdown(a.stdout)
	}
	return a.print(out, format == "json")
}
