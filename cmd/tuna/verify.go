package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/lineup"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rig"
)

func init() { commands = append(commands, verifyCommand) }

type verifyFlags struct {
	common
	request lineup.Request
	as      string
	once    bool
}

func verifyCommand(a *app) *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use: "verify", Short: "Check winners, or random legal configs, against the reference", Args: cobra.NoArgs,
		Long: "Verify runs configs on random data and compares their output with the kernel's reference.\n" +
			"It checks the stored winners, unless --sample or --config chooses others. Nothing is timed or stored.",
		Example: `  tuna verify
  tuna verify --shapes llama70b.yaml --set format=int4 --set group=128 --sample 20 --as t4
  compute-sanitizer tuna verify --shapes llama70b.yaml --set m=16 --config "tile_n=128 split=2" --once`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("sample") && (f.request.Sample < 1 || f.request.Sample > 100_000) {
				return input.Errorf("--sample must be from 1 to 100000, not %d", f.request.Sample)
			}
			f.request.Winners = f.request.Sample == 0 && len(f.request.Typed) == 0
			return a.verify(cmd.Context(), f)
		},
	}
	f.dbFlag(cmd)
	f.gpuFlag(cmd, "the card to run on (default: the first)")
	f.shapesFlags(cmd, "the problems to check (default: all that are stored for the card)")
	f.jsonFlag(cmd)
	cmd.Flags().IntVar(&f.request.Sample, "sample", 0, "check this many random legal configs of each problem")
	cmd.Flags().Uint64Var(&f.request.Seed, "seed", 1, "the same seed gives the same sample")
	cmd.Flags().BoolVar(&f.request.Searched, "searched", false, "sample only configs that a search would try")
	cmd.Flags().StringArrayVar(&f.request.Typed, "config", nil, `"NAME=V ..." or "default": check this config; parameters left out take their defaults`)
	cmd.Flags().StringVar(&f.as, "as", "", "run this GPU's code paths, under its limits, on the card that is present")
	cmd.Flags().BoolVar(&f.once, "once", false, "launch each config once, in this process and with line info, for ncu or compute-sanitizer")
	complete(cmd, "as", gpus.ShortNames())
	return cmd
}

func (a *app) verify(ctx context.Context, f verifyFlags) error {
	s, err := a.openCard(f.common, f.request, f.as)
	if err != nil {
		return err
	}
	defer s.pool.Close()
	ctx, cancel := context.WithCancel(ctx)
	var compiling sync.WaitGroup
	defer compiling.Wait()
	defer cancel()

	check := s.checkOnce()
	if !f.once {
		compiling.Go(func() { lineup.Compile(ctx, s.pool, s.device.Arch, s.problems) })
		card := rig.New(s.device, s.pool)
		defer card.Close()
		check = func(ctx context.Context, p *lineup.Problem) ([]plan.Reading, error) {
			defer card.Release(p.Instance)
			return card.Verify(ctx, p.Instance, p.Configs())
		}
	}
	var rows []verifyRow
	seen := map[string]verifyRow{}
	for i, p := range s.problems {
		key := fmt.Sprint(p.Kernel.Origin, p.Problem, p.Entrants)
		row, repeated := seen[key]
		if !repeated {
			row = verifyProblem(ctx, p, check, f.as != "")
			if ctx.Err() != nil {
				return ctx.Err()
			}
			seen[key] = row
			a.note("[%d/%d] %v: %s", i+1, len(s.problems), p, row.outcome())
			for _, failure := range row.Failures {
				a.note("  --config %s\n    %s: %s", strconv.Quote(failure.Config.String()), failure.Failure, failure.Detail)
			}
		}
		row.subject = lineupSubject(p)
		rows = append(rows, row)
	}
	return errors.Join(a.printVerified(s.device.Name, f, rows), verifyVerdict(rows))
}

type checker func(context.Context, *lineup.Problem) ([]plan.Reading, error)

// checkOnce runs configs in this process, whose context a crash ends for good.
func (s *cardSession) checkOnce() checker {
	crashed := false
	return func(ctx context.Context, p *lineup.Problem) (readings []plan.Reading, _ error) {
		for _, e := range p.Entrants {
			if crashed {
				return readings, errors.New("--once cannot go on after a config has crashed")
			}
			reading, err := rig.Once(ctx, s.device, s.pool, p.Instance, e.Config)
			if err != nil {
				return readings, err
			}
			readings, crashed = append(readings, reading), reading.Failure == plan.FailRuntime
		}
		return readings, nil
	}
}

func verifyVerdict(rows []verifyRow) error {
	bad := len(slices.DeleteFunc(slices.Clone(rows), func(r verifyRow) bool { return r.Failed == 0 && r.Error == "" }))
	switch {
	case bad > 0:
		return fmt.Errorf("%d of %d problems did not pass", bad, len(rows))
	case !slices.ContainsFunc(rows, func(r verifyRow) bool { return r.Checked > 0 }):
		return errors.New("nothing was checked: the card can run none of these problems")
	}
	return nil
}
