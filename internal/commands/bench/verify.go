package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Verdict is how one problem's configs fared against the reference.
type Verdict struct {
	Config   rules.Values `json:"config,omitempty"` // if only one was asked for
	Checked  int          `json:"checked"`
	Failed   int          `json:"failed"`
	RelError float64      `json:"rel_error"` // the worst
	Failures []Failure    `json:"failures,omitempty"`
	Skipped  string       `json:"skipped,omitempty"` // why the --as card cannot run the problem
	Error    string       `json:"error,omitempty"`
}

// Failure is a config that did not pass.
type Failure struct {
	Config  rules.Values `json:"config"`
	Failure plan.Failure `json:"failure"`
	Detail  string       `json:"detail"`
}

// Outcome sums a verdict up in a few words.
func (v Verdict) Outcome() string {
	switch {
	case v.Skipped != "":
		return "skipped: " + v.Skipped
	case v.Error != "":
		return v.Error
	case v.Failed > 0:
		return fmt.Sprintf("%d of %d failed", v.Failed, v.Checked)
	}
	return "ok"
}

// AllPassed returns an error unless every problem passed or was skipped, and something was checked.
func AllPassed(verdicts []Verdict) error {
	var failed, checked int
	for _, v := range verdicts {
		checked += v.Checked
		if v.Failed > 0 || v.Error != "" {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d problems did not pass", failed, len(verdicts))
	}
	if checked == 0 {
		return errors.New("nothing was checked: the card can run none of these problems")
	}
	return nil
}

// VerifyOptions says how configs are launched.
type VerifyOptions struct {
	Once   bool // a single launch in this process, where a profiler or a sanitizer can watch it
	Repeat int  // launches of each config to check; 0 for as many as a tune checks of a winner
}

// checker returns a reading for each of a problem's candidates, or for those before an error.
type checker func(context.Context, *selection.Problem) ([]plan.Reading, error)

// Verify returns a verdict for each of the session's problems. Its own error is the context's.
func (s *Session) Verify(ctx context.Context, o VerifyOptions) ([]Verdict, error) {
	if o.Once {
		return s.verifyAll(ctx, s.checkOnce())
	}
	// Nothing is timed, so later problems can compile while the first ones run.
	ctx, cancel := context.WithCancel(ctx)
	var compiling sync.WaitGroup
	defer compiling.Wait()
	defer cancel()
	compiling.Go(func() { selection.Compile(ctx, s.backend, s.Device.Arch, s.Problems) })

	runner := s.backend.NewRunner(s.card)
	defer runner.Close()
	return s.verifyAll(ctx, func(ctx context.Context, p *selection.Problem) ([]plan.Reading, error) {
		defer runner.Release(p.Instance)
		return runner.Verify(ctx, p.Instance, p.Configs(), evaluate.VerifyOptions{Launches: o.Repeat})
	})
}

// checkOnce runs configs in this process, whose CUDA context a crash ends for good.
func (s *Session) checkOnce() checker {
	crashed := false
	return func(ctx context.Context, p *selection.Problem) ([]plan.Reading, error) {
		var readings []plan.Reading
		for _, config := range p.Configs() {
			if crashed {
				return readings, errors.New("--once cannot go on after a config has crashed")
			}
			reading, err := s.backend.Once(ctx, s.Device, p.Instance, config)
			if err != nil {
				return readings, err
			}
			readings = append(readings, reading)
			crashed = reading.Failure == plan.FailRuntime
		}
		return readings, nil
	}
}

func (s *Session) verifyAll(ctx context.Context, check checker) ([]Verdict, error) {
	var verdicts []Verdict
	known := map[string]Verdict{} // layers of different names often have the same problem
	for i, p := range s.Problems {
		key := fmt.Sprint(p.Kernel.Origin, p.Problem, p.Candidates)
		if verdict, repeated := known[key]; repeated {
			verdicts = append(verdicts, verdict)
			continue
		}
		verdict := s.verifyProblem(ctx, p, check)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		known[key] = verdict
		verdicts = append(verdicts, verdict)
		s.note("[%d/%d] %v: %s", i+1, len(s.Problems), p, verdict.Outcome())
		for _, f := range verdict.Failures {
			s.note("  --config %q\n    %s: %s", f.Config.String(), f.Failure, printable.Lines(f.Detail))
		}
	}
	return verdicts, nil
}

func (s *Session) verifyProblem(ctx context.Context, p *selection.Problem, check checker) Verdict {
	if p.Instance == nil && s.As != "" {
		return Verdict{Skipped: p.Err.Error()}
	}
	if p.Err != nil {
		return Verdict{Error: p.Err.Error()}
	}
	readings, err := check(ctx, p)
	verdict := Verdict{Checked: len(readings)}
	if err != nil {
		verdict.Error = err.Error()
	}
	if len(readings) > 0 && readings[0].Note != "" { // it is about the problem, and the same for every config
		s.note("%v: %s", p, readings[0].Note)
	}
	if len(p.Candidates) == 1 {
		verdict.Config = p.Candidates[0].Config
	}
	for i, reading := range readings {
		verdict.RelError = max(verdict.RelError, reading.RelError)
		if reading.Failure != "" {
			failure := Failure{Config: p.Candidates[i].Config, Failure: reading.Failure, Detail: reading.Detail}
			verdict.Failures = append(verdict.Failures, failure)
			verdict.Failed++
		}
	}
	return verdict
}
