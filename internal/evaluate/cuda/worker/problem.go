package worker

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// buffers are what a launch's arguments name.
type buffers map[string]block

// problem is one problem's test data and right answer, on the device.
type problem struct {
	*Worker
	key     string
	setup   *plan.Setup
	watched bool
	owned   blocks // all that is freed with it

	buffers   buffers
	outputs   []output
	checksums []uint64 // as sumInputs gave them before any plan ran

	// These are made when timing first needs them.
	rotation                      []buffers
	inPlace                       []buffers // copies of the in-place buffers alone; nil if there are none
	cublasBaseline, floorBaseline *baseline
}

// output is a buffer that is compared with the reference.
type output struct {
	name    string
	initial block // what an in-place buffer holds before each call
	right   block
	energy  float64 // the sum of the squares of the right answer's finite elements
	finite  float64 // how many those are
}

func (w *Worker) open(key string, o *Open) {
	p := &problem{Worker: w, key: key, setup: o.Setup, watched: o.Watched, buffers: buffers{}}
	// It joins the list first, so that whatever it has allocated is freed if opening fails.
	w.problems = append(w.problems, p)
	p.makeTestData(o.Data)
	p.listOutputs()
	if lender := p.lender(); lender != nil {
		p.borrow(lender)
	} else {
		p.runUntimed(p.setup.Prepare, p.buffers)
		p.runReference(p.setup.Reference, p.buffers)
	}
	p.keepAnswers()
	if name := p.setup.BytesIn; name != "" {
		p.setup.Bytes = float64(p.download(p.buffers[name].at, 1)[0])
	}
	p.checkSetupGuards(p.owned)
	p.checksums = p.sumInputs()
}

func (p *problem) checkSetupGuards(list blocks) {
	if name := p.brokenGuard(list); name != "" {
		check(fmt.Errorf("a setup, prepare or reference launch wrote outside %s", name))
	}
}

func (p *problem) makeTestData(replacements map[string][]byte) {
	for _, b := range p.setup.Buffers {
		p.buffers[b.Name] = p.allocate(&p.owned, b)
	}
	p.runUntimed(p.setup.Draw, p.buffers)
	for name, data := range replacements {
		b, ok := p.buffers[name]
		if !ok || b.Bytes() != int64(len(data)) {
			check(fmt.Errorf("the problem has no buffer %s of %d bytes", name, len(data)))
		}
		check(p.stream.Upload(b.at, data))
	}
}

func (p *problem) listOutputs() {
	for _, b := range p.setup.Buffers {
		if !b.Role.Checked() {
			continue
		}
		o := output{name: b.Name}
		if b.Role == plan.InOut {
			o.initial = p.duplicate(&p.owned, p.buffers[b.Name])
		}
		p.outputs = append(p.outputs, o)
	}
}

func (p *problem) runUntimed(launches plan.Plan, in buffers) {
	c := p.newCall(launches)
	defer c.free()
	c.load()
	c.enqueue(p.stream, in)
	check(p.stream.Wait())
}

func (p *problem) keepAnswers() {
	for i := range p.outputs {
		o := &p.outputs[i]
		o.right = p.keepAnswer(p.buffers[o.name])
		p.measureAnswer(o)
	}
}

// runReference gives the reference copies of the inputs. It may be the default config, and if that
// overwrote the real ones, every config would be judged on the damaged data.
func (p *problem) runReference(reference plan.Plan, originals buffers) {
	var copies blocks
	defer copies.free()
	in := maps.Clone(originals)
	for name, b := range originals {
		if p.isInput(b.Buffer) {
			in[name] = p.duplicate(&copies, b)
		}
	}
	p.resetOutputs(p.stream, in)
	p.runUntimed(reference, in)
	p.checkSetupGuards(copies)
}

// isInput reports whether calls read a buffer, and the reference has no business writing it.
func (p *problem) isInput(b plan.Buffer) bool {
	isWeight := b.Cold && (b.Role == plan.Stored || b.Role == plan.Packed)
	return (b.Role == plan.Input || isWeight) && !p.holdsAnswer(b.Name)
}

func (p *problem) holdsAnswer(name string) bool {
	return slices.ContainsFunc(p.setup.Buffers, func(b plan.Buffer) bool { return b.Expect == name })
}

// keepAnswer returns a block with an output's right answer, which no call will overwrite.
func (p *problem) keepAnswer(b block) block {
	if b.Expect == "" {
		return p.duplicate(&p.owned, b)
	}
	right := p.buffers[b.Expect]
	if right.Count != b.Count {
		check(fmt.Errorf("%s has %d elements, and its right answer %s has %d", b.Name, b.Count, b.Expect, right.Count))
	}
	return right
}
