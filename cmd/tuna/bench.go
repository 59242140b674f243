package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/bench"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/lineup"
	"github.com/tuna-autotuner/tuna/internal/rig"
)

func init() { commands = append(commands, benchCommand) }

var benchFormats = []string{"table", "markdown", "csv", "json"}

type benchFlags struct {
	common
	request lineup.Request
	rule    bench.Rule
	format  string
	noBatch bool
}

func benchCommand(a *app) *cobra.Command {
	f := benchFlags{request: lineup.Request{Winners: true}}
	cmd := &cobra.Command{
		Use: "bench", Short: "Time winners beside cuBLAS and the read floor, in one run", Args: cobra.NoArgs,
		Long: "Bench verifies each problem's winner, then times it with cold weights, in turns with cuBLAS and with a\n" +
			"kernel that only reads the problem's bytes. Totals weigh each shape by its count. Nothing is stored.",
		Example: `  tuna bench --shapes llama70b.yaml
  tuna bench --shapes llama70b.yaml --set m=16 --config default --config "tile_n=128 split=2"
  tuna bench --min-time 50ms --timeout 1s --format csv > times.csv`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.settle(); err != nil {
				return err
			}
			return a.bench(cmd.Context(), f)
		},
	}
	f.dbFlag(cmd)
	f.gpuFlag(cmd, "the card to run on (default: the first)")
	f.shapesFlags(cmd, "the problems to time (default: all that are stored for the card)")
	f.jsonFlag(cmd)
	flags, nvbench := cmd.Flags(), bench.Nvbench
	flags.StringArrayVar(&f.request.Typed, "config", nil, `"NAME=V ..." or "default": also time this config; needs no store`)
	flags.StringVar(&f.format, "format", "table", "how to print: "+strings.Join(benchFormats, ", "))
	flags.IntVar(&f.rule.MinSamples, "min-samples", nvbench.MinSamples, "take at least this many samples")
	flags.DurationVar(&f.rule.MinTime, "min-time", nvbench.MinTime, "time each config for at least this long")
	flags.Float64Var(&f.rule.MaxNoise, "max-noise", 100*nvbench.MaxNoise, "then stop once noise is at most this, in percent")
	flags.DurationVar(&f.rule.Timeout, "timeout", nvbench.Timeout, "stop sampling a problem after this long in any case")
	flags.Float64Var(&f.rule.MinClock, "min-clock", 100*nvbench.MinClock, "discard samples taken below this percentage of the highest clock")
	flags.BoolVar(&f.noBatch, "no-batch", false, "leave out the batch time, for which weights stay in L2")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	complete(cmd, "format", benchFormats)
	return cmd
}

// settle checks the flags, and turns their percentages into shares.
func (f *benchFlags) settle() error {
	if f.format = strings.ToLower(f.format); f.json {
		f.format = "json"
	}
	r := &f.rule
	r.MaxNoise, r.MinClock = r.MaxNoise/100, r.MinClock/100
	switch {
	case !slices.Contains(benchFormats, f.format):
		return input.Errorf("--format cannot be %q; %s", f.format, input.Hint(f.format, benchFormats))
	case r.MinSamples < 1 || r.Timeout <= 0:
		return input.Errorf("--min-samples and --timeout must be positive")
	case r.MinTime < 0 || !(r.MaxNoise >= 0):
		return input.Errorf("--min-time and --max-noise cannot be negative")
	case !(r.MinClock >= 0 && r.MinClock <= 1):
		return input.Errorf("--min-clock is a percentage, from 0 to 100")
	}
	return nil
}

func (a *app) bench(ctx context.Context, f benchFlags) error {
	s, err := a.openCard(f.common, f.request, "")
	if err != nil {
		return err
	}
	defer s.pool.Close()
	lineup.Compile(ctx, s.pool, s.device.Arch, s.problems) // first, so that the host is quiet while it times
	card := rig.New(s.device, s.pool)
	defer card.Close()

	out, timed, bad := benchOutput{results: results[benchRow]{GPU: s.device.Name}}, map[*lineup.Problem][]bench.Result{}, 0
	for i, p := range s.problems {
		a.note("[%d/%d] %v", i+1, len(s.problems), p)
		err := p.Err
		if err == nil {
			timed[p], err = benchProblem(ctx, card, p, f)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			a.note("  %v", err)
			out.Results = append(out.Results, benchRow{subject: lineupSubject(p), Trials: p.Trials, Error: err.Error()})
			bad++
		}
		for j, result := range timed[p] {
			e := p.Entrants[j]
			out.Results = append(out.Results, benchRow{subject: lineupSubject(p), Source: e.Source, Config: e.Config, Result: result, Trials: p.Trials})
			if result.Failure != "" {
				a.note("  %s failed (%v)\n    %s: %s", e.Source, e.Config, result.Failure, result.Detail)
				bad++
			}
			for _, warning := range result.Warnings {
				a.note("  %s: %s", e.Source, warning)
			}
		}
	}
	out.Totals = bench.Totals(s.problems, timed)
	if err = a.printBench(out, f.format); bad > 0 {
		return errors.Join(err, fmt.Errorf("%d of %d rows have no time", bad, len(out.Results)))
	}
	return err
}

func benchProblem(ctx context.Context, card *rig.Rig, p *lineup.Problem, f benchFlags) ([]bench.Result, error) {
	defer card.Release(p.Instance)
	// This also makes the problem's data, which the timeout should not count.
	verified, err := card.Verify(ctx, p.Instance, p.Configs())
	if err != nil {
		return nil, err
	}
	results := make([]bench.Result, len(verified))
	right := &lineup.Problem{}
	for i, reading := range verified {
		if results[i].Failure, results[i].Detail = reading.Failure, reading.Detail; reading.Failure == "" {
			right.Entrants = append(right.Entrants, p.Entrants[i])
		}
	}
	if len(right.Entrants) == 0 {
		return results, nil
	}
	busy := card.Busy()
	timed, err := bench.Measure(f.rule, card.Device.PeakGBs, func(rounds int) (rig.Race, error) {
		return card.Race(ctx, p.Instance, right.Configs(), rig.RaceOptions{Rounds: rounds, Cublas: true, Floor: true, Hot: !f.noBatch})
	})
	if err != nil {
		return nil, err
	}
	busy = busy || card.Busy()
	for i := range results {
		if results[i].Failure != "" {
			continue
		}
		if results[i], timed = timed[0], timed[1:]; busy {
			results[i].Warnings = append(results[i].Warnings, "another process was using the card")
		}
	}
	return results, nil
}
