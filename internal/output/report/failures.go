package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// cause is a way in which trials failed.
type cause struct {
	Kind    string `json:"kind"`
	Message string `json:"message"` // its first line
	Example string `json:"example"`

	first      paramstore.Trial
	anyMessage bool // it covers every failure of its kind that no earlier cause does
}

// maxMessages is how many causes are told apart by message. Later ones go by kind alone.
const maxMessages = 24

func (d *data) addFailures(p *problem, trials []paramstore.Trial) {
	p.Failures = map[int]int{}
	failures := where(trials, func(t paramstore.Trial) bool { return t.Failure != "" })
	for _, found := range tuner.Causes(failures) {
		i := slices.IndexFunc(d.Causes, func(c cause) bool { return c.covers(found.First) })
		if i < 0 {
			i = len(d.Causes)
			d.Causes = append(d.Causes, newCause(found.First, p, i >= maxMessages))
		}
		p.Failures[i] += found.Count
	}
}

func newCause(first paramstore.Trial, p *problem, anyMessage bool) cause {
	message, _, _ := strings.Cut(first.Detail, "\n")
	if anyMessage {
		message = "other messages"
	}
	return cause{
		Kind:       cmp.Or(failureKinds[first.Failure], string(first.Failure)),
		Message:    cmp.Or(message, "no message"),
		Example:    fmt.Sprintf("%s %s\n%s\n%.2000s", p.stored.Name, strings.Join(p.Values, " "), first.Config, first.Detail),
		first:      first,
		anyMessage: anyMessage,
	}
}

func (c cause) covers(failure paramstore.Trial) bool {
	if c.first.Failure != failure.Failure {
		return false
	}
	// The tuner decides which messages are alike, so that the page groups them as `tune` does.
	return c.anyMessage || len(tuner.Causes([]paramstore.Trial{c.first, failure})) == 1
}

var failureKinds = map[plan.Failure]string{
	plan.FailCompile: "did not compile",
	plan.FailRuntime: "failed to run",
	plan.FailTimeout: "timed out",
	plan.FailWrong:   "wrong result",
	plan.FailInvalid: "broke a constraint",
}
