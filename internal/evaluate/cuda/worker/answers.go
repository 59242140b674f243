package worker

import (
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// makeOwnAnswers runs the reference of a call whose parameters change the right answer. It writes
// only to the outputs and to buffers of the call's own, so the problem's answers stay as they are.
func (c *call) makeOwnAnswers() {
	in := maps.Clone(c.buffers)
	for name, b := range c.buffers {
		if c.holdsAnswer(name) {
			in[name] = c.allocate(&c.answers, b.Buffer)
		} else if b.Role == plan.Reference {
			in[name] = c.duplicate(&c.answers, b)
		}
	}
	c.runReference(*c.plan.Reference, in)
	c.checkSetupGuards(c.answers)
	c.outputs = slices.Clone(c.outputs)
	for i := range c.outputs {
		o := &c.outputs[i]
		if expect := in[o.name].Expect; expect != "" {
			o.right = in[expect]
		} else {
			o.right = c.duplicate(&c.answers, in[o.name])
		}
		c.measureAnswer(o)
	}
}
