package bench

import (
	"context"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Timed is a problem with a result for each of its candidates, or with the reason why it has none.
type Timed struct {
	*selection.Problem
	Results []Result
	Error   error
}

// TimeOptions says how long to sample, and what.
type TimeOptions struct {
	Rule Rule
	Hot  bool // also time each config with its weights left in L2
}

// Time verifies and times the problems, one after another. Its own error is the context's.
func (s *Session) Time(ctx context.Context, o TimeOptions) ([]Timed, error) {
	// All is compiled first, so that the host is quiet while it times.
	selection.Compile(ctx, s.backend, s.Device.Arch, s.Problems)
	card := s.card
	load, err := card.SettledLoad(ctx)
	if err != nil {
		return nil, err
	}
	if load.Busy {
		s.note("GPU %d is busy with %v, which will disturb the times", s.Device.Index, load)
	}
	runner := s.backend.NewRunner(card)
	defer runner.Close()

	var all []Timed
	for i, p := range s.Problems {
		s.note("[%d/%d] %v", i+1, len(s.Problems), p)
		timed := Timed{Problem: p, Error: p.Err}
		if p.Err == nil {
			timed.Results, timed.Error = timeProblem(ctx, card, runner, p, o)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		s.noteTrouble(timed)
		all = append(all, timed)
	}
	return all, nil
}

func (s *Session) noteTrouble(timed Timed) {
	if timed.Error != nil {
		s.note("  %v", timed.Error)
	}
	for i, result := range timed.Results {
		candidate := timed.Candidates[i]
		if result.Failure != "" {
			s.note("  %s failed (%v)\n    %s: %s", candidate.Source, candidate.Config, result.Failure,
				printable.Lines(result.Detail))
		}
		for _, warning := range result.Warnings {
			s.note("  %s: %s", candidate.Source, warning)
		}
	}
}

// timeProblem times those of a problem's candidates that are right.
func timeProblem(
	ctx context.Context, card *evaluate.Card, runner evaluate.Runner, p *selection.Problem, o TimeOptions,
) ([]Result, error) {
	defer runner.Release(p.Instance)
	if err := addBaselines(ctx, runner, p); err != nil {
		return nil, err
	}
	// This also makes the problem's data, which the timeout should not count.
	readings, err := runner.Verify(ctx, p.Instance, p.Configs(), evaluate.VerifyOptions{Launches: 2})
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(readings))
	var right []rules.Values
	var places []int // of the right configs, in results
	for i, reading := range readings {
		results[i] = Result{Failure: reading.Failure, Detail: reading.Detail}
		if reading.Failure == "" {
			right = append(right, p.Candidates[i].Config)
			places = append(places, i)
		}
	}
	if len(right) == 0 {
		return results, nil
	}

	busyBefore := card.Busy()
	measured, err := Measure(o.Rule, card.Device.PeakGBs, func(rounds int) (evaluate.Timing, error) {
		return runner.Time(ctx, p.Instance, right, evaluate.TimeOptions{Rounds: rounds, Cublas: true, Floor: true, Hot: o.Hot})
	})
	if err != nil {
		return nil, err
	}
	busy := busyBefore || card.Busy()
	for i, result := range measured {
		if busy {
			result.warn("another process was using the card")
		}
		results[places[i]] = result
	}
	return results, nil
}
