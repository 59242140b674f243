package python

import (
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// captures is what is known of which calls a CUDA graph can hold. Each capture that fails costs a
// new process, so where the first few all fail, no more are tried.
type captures struct {
	someWorked bool
	failed     []string // configs, by their text
}

// Failures that it takes to give up on one problem, and on all of a kernel's.
const (
	enoughForProblem = 2
	enoughForKernel  = 6
)

func (c *captures) addReadings(readings []reading) {
	for _, r := range readings {
		c.someWorked = c.someWorked || len(r.Samples) > 0 && !r.ByEvents
	}
}

func (c *captures) addFailure(config values) {
	c.failed = append(c.failed, rules.Values(config).String())
}

func (c *captures) allFailed(enough int) bool { return !c.someWorked && len(c.failed) >= enough }

// byEvents returns those of a problem's configs that are not to be captured.
func byEvents(configs []values, ofProblem, ofKernel *captures) []values {
	if ofProblem.allFailed(enoughForProblem) || ofKernel.allFailed(enoughForKernel) {
		return configs
	}
	return slices.DeleteFunc(slices.Clone(configs), func(config values) bool {
		return !slices.Contains(ofProblem.failed, rules.Values(config).String())
	})
}
