package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// cause is a way in which a section's trials failed, with the first that did.
type cause struct {
	Count, Problems int
	Example         paramstore.Trial
	Of              *row
	Mixed           bool // it stands for failures with other messages too

	last *row
}

// mostMessages is how many causes are told apart by message. Later ones go by kind alone.
const mostMessages = 12

func (s *section) addFailures(r *row, trials []paramstore.Trial) {
	for _, found := range tuner.Causes(slices.DeleteFunc(slices.Clone(trials), func(t paramstore.Trial) bool { return t.Failure == "" })) {
		i := slices.IndexFunc(s.Causes, func(c cause) bool {
			return c.Example.Failure == found.First.Failure && (c.Mixed || len(tuner.Causes([]paramstore.Trial{c.Example, found.First})) == 1)
		})
		if i < 0 {
			i = len(s.Causes)
			s.Causes = append(s.Causes, cause{Example: found.First, Of: r, Mixed: i >= mostMessages})
		}
		c := &s.Causes[i]
		if c.Count, s.Failed = c.Count+found.Count, s.Failed+found.Count; c.last != r {
			c.last, c.Problems = r, c.Problems+1
		}
	}
}

var kinds = map[plan.Failure]string{
	plan.FailCompile: "did not compile", plan.FailRuntime: "failed to run", plan.FailTimeout: "timed out",
	plan.FailWrong: "wrong result", plan.FailInvalid: "broke a constraint",
}

func (c cause) Kind() string { return cmp.Or(kinds[c.Example.Failure], string(c.Example.Failure)) }

func (c cause) Message() string {
	if c.Mixed {
		return "other messages"
	}
	line, _, _ := strings.Cut(c.Example.Detail, "\n")
	return cmp.Or(line, "no message")
}
