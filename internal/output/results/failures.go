package results

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

const (
	causesShown      = 8
	detailLinesShown = 6
)

// Explain notes why problems fell short and why configs failed, each cause once. It returns an
// error if any problem fell short.
func Explain(run *tuning.Run, outcomes []tuner.Result) error {
	short := 0
	errorf := fmt.Errorf
	for _, r := range outcomes {
		if r.Err == nil {
			continue
		}
		if run.IsProgram() && input.IsMistake(r.Err) && slices.ContainsFunc(outcomes, hasWorked) {
			run.Note("%s is left as it is: %v", run.Name(r.Task), r.Err)
			continue
		}
		run.Note("%s: %v%s", run.Name(r.Task), r.Err, advice(r))
		short++
		if input.IsMistake(r.Err) {
			errorf = input.Errorf
		}
	}
	noteCauses(run, outcomes)
	if short > 0 {
		return errorf("%d of %d problems could not be tuned", short, len(outcomes))
	}
	return nil
}

func hasWorked(r tuner.Result) bool { return r.Err == nil }

func advice(r tuner.Result) string {
	switch {
	case errors.As(r.Err, new(*tuner.AllFailed)) && len(r.Failures) == 0:
		return "; --retry-failed tries them again"
	case errors.Is(r.Err, tuner.ErrEmptySpace):
		return "; `tuna space` shows what each rule rejects"
	case errors.Is(r.Err, tuner.ErrNoTrials):
		return "; raise --trials"
	case errors.Is(r.Err, tuner.ErrOutOfTime):
		return "; raise --time"
	}
	return ""
}

// failuresOf returns a task's failures in this run. If an earlier run found that every config
// fails, this one tried none, and one of those is shown.
func failuresOf(r tuner.Result) []paramstore.Trial {
	var all *tuner.AllFailed
	if len(r.Failures) == 0 && errors.As(r.Err, &all) {
		return []paramstore.Trial{all.First}
	}
	return r.Failures
}

// noteCauses shows an example of each of the commonest causes of failure.
func noteCauses(run *tuning.Run, outcomes []tuner.Result) {
	var failures []paramstore.Trial
	var tasks []*tuner.Task // of each failure
	for _, r := range outcomes {
		for _, failure := range failuresOf(r) {
			failures = append(failures, failure)
			tasks = append(tasks, r.Task)
		}
	}
	causes := tuner.Causes(failures)
	for _, cause := range causes[:min(len(causes), causesShown)] {
		task := tasks[cause.At]
		example := cause.First
		run.Note("%d failed (%s), such as %v in %s", cause.Count, example.Failure, example.Config, run.Name(task))
		lines := slices.Collect(strings.Lines(example.Detail))
		for _, line := range lines[:min(len(lines), detailLinesShown)] {
			run.Note("    %s", printable.Lines(strings.TrimRight(line, "\n")))
		}
		if run.Replay == "" && !run.DryRun {
			run.Note("    to reproduce: %s", reproduce(run, task, example.Config))
		}
	}
	if len(causes) > causesShown {
		run.Note("and %d other causes of failure", len(causes)-causesShown)
	}
}
