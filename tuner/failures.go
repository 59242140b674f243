package tuner

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/paramstore"
)

// Cause is a way in which configs failed.
type Cause struct {
	First paramstore.Trial
	At    int // where First is among the trials
	Count int
}

var figures = regexp.MustCompile(`\d[\d.e+-]*`)

// Causes groups failed trials that differ only in their figures, the commonest first.
func Causes(failures []paramstore.Trial) []Cause {
	var causes []Cause
	place := map[string]int{}
	for i, t := range failures {
		line, _, _ := strings.Cut(t.Detail, "\n")
		key := string(t.Failure) + figures.ReplaceAllString(line, "")
		if _, known := place[key]; !known {
			place[key] = len(causes)
			causes = append(causes, Cause{First: t, At: i})
		}
		causes[place[key]].Count++
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(b.Count, a.Count) })
	return causes
}

// AllFailed is the error of a problem none of whose configs worked.
type AllFailed struct {
	Tried int
	Cause // the commonest
}

func (e *AllFailed) Error() string {
	return fmt.Sprintf("every config tried has failed (%d of %d: %s)", e.Count, e.Tried, e.First.Failure)
}

// hopeless reports whether nothing works and this run has seen enough of one failure. Stored
// failures do not count, so running again looks further.
func (p *problem) hopeless() bool {
	const enough = 24
	return p.BestUS == 0 && len(p.Failures) >= enough && Causes(p.Failures)[0].Count >= enough
}

// The reasons why a problem has no winner, apart from an AllFailed or an evaluator's error.
var (
	ErrEmptySpace = errors.New("no config is legal")
	ErrOutOfTime  = errors.New("the time ran out before a config was verified")
	ErrNoTrials   = errors.New("the budget of trials is spent on configs that are now ruled out")
)

func (p *problem) whyNoWinner() error {
	var failures []paramstore.Trial
	for _, t := range p.trials {
		if t.point != nil && t.Failure != "" {
			failures = append(failures, t.Trial)
		}
	}
	switch {
	case len(failures) > 0 && p.BestUS == 0:
		return &AllFailed{Tried: len(failures), Cause: Causes(failures)[0]}
	case p.late || p.space == nil || passed(p.run.Deadline):
		return ErrOutOfTime
	case p.space.Empty():
		return ErrEmptySpace
	}
	return ErrNoTrials
}
