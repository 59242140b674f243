package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// explain names this run's failures, each cause once, and returns an error if a problem fell short.
func (t *tuning) explain(outcomes []tuner.Result) error {
	var failures []paramstore.Trial
	var owners []*tuner.Task
	short, describe := 0, fmt.Errorf
	for _, r := range outcomes {
		own := r.Failures
		if all := new(tuner.AllFailed); errors.As(r.Err, &all) && len(own) == 0 {
			own = []paramstore.Trial{all.First}
		}
		failures, owners = append(failures, own...), append(owners, slices.Repeat([]*tuner.Task{r.Task}, len(own))...)
		if r.Err != nil {
			t.note("%s: %v%s", t.name(r.Task), r.Err, advice(r))
			if short++; input.IsMistake(r.Err) {
				describe = input.Errorf
			}
		}
	}
	t.listCauses(failures, owners)
	if short > 0 {
		return describe("%d of %d problems could not be tuned", short, len(outcomes))
	}
	return nil
}

func advice(r tuner.Result) string {
	switch err := r.Err; {
	case errors.As(err, new(*tuner.AllFailed)) && len(r.Failures) == 0:
		return "; --retry-failed tries them again"
	case errors.Is(err, tuner.ErrEmptySpace):
		return "; `tuna space` shows what each rule rejects"
	case errors.Is(err, tuner.ErrNoTrials):
		return "; raise --trials"
	case errors.Is(err, tuner.ErrOutOfTime):
		return "; raise --time"
	}
	return ""
}

// listCauses shows the commonest causes of failures, whose tasks are owners.
func (t *tuning) listCauses(failures []paramstore.Trial, owners []*tuner.Task) {
	const shown, lines = 8, 6
	causes := tuner.Causes(failures)
	for _, c := range causes[:min(len(causes), shown)] {
		task := owners[c.At]
		t.note("%d failed (%s), such as %v in %s", c.Count, c.First.Failure, c.First.Config, t.name(task))
		detail := slices.Collect(strings.Lines(c.First.Detail))
		for _, line := range detail[:min(len(detail), lines)] {
			t.note("    %s", strings.TrimRight(line, "\n"))
		}
		if t.replay == "" && !t.dryRun {
			t.note("    to reproduce: %s", t.reproduce(task, c.First.Config))
		}
	}
	if len(causes) > shown {
		t.note("and %d other causes of failure", len(causes)-shown)
	}
}

var shellWord = regexp.MustCompile(`^[\w=.,:/+-]+$`)

// reproduce returns the command that runs one config of one problem.
func (t *tuning) reproduce(task *tuner.Task, config rules.Values) string {
	words := []string{"tuna", "verify", "--shapes", task.About.Origin}
	if t.gpu != "" {
		words = append(words, "--gpu", task.About.GPU.Name)
	}
	for pair := range strings.FieldsSeq(problemText(task.About)) {
		words = append(words, "--set", pair)
	}
	words = append(words, "--config", config.String(), "--once")
	for i, word := range words {
		if !shellWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
