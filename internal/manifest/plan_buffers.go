package manifest

import "github.com/tuna-autotuner/tuna/internal/spec/plan"

// maxElements is more than any card holds, and keeps a buffer's bytes far from overflowing.
const maxElements = 1 << 40

// defaultTolerance suits f32 sums that are taken in another order than the reference's.
const defaultTolerance = 1e-5

// sharedBuffers returns those that are made once for the problem.
func (p *planner) sharedBuffers() []plan.Buffer {
	return p.buffers(func(role plan.Role) bool { return !role.PerCall() })
}

// workspaces returns the buffers that belong to the planner's config.
func (p *planner) workspaces() []plan.Buffer { return p.buffers(plan.Role.PerCall) }

func (p *planner) buffers(wanted func(plan.Role) bool) []plan.Buffer {
	var list []plan.Buffer
	for _, b := range p.kernel.buffers {
		if wanted(b.role) && p.holds(b.when) {
			list = append(list, p.buffer(b))
		}
	}
	return list
}

func (p *planner) buffer(b buffer) plan.Buffer {
	out := plan.Buffer{
		Name:   b.name,
		Role:   b.role,
		Type:   p.elementType(b.elementType),
		Count:  1,
		Fill:   b.fill,
		Cold:   b.cold,
		Expect: b.expect,
	}
	shape := p.sizes(b.shape)
	for _, size := range shape {
		if float64(out.Count)*float64(size) > maxElements {
			p.fail(b.shape, "%s would have more than 2^40 elements", b.name)
		}
		out.Count *= size
	}
	if b.role.Checked() {
		out.Tolerance = p.tolerance(b, out.Type)
	}
	out.Low, out.High = defaultRange(out.Type)
	switch {
	case b.role == plan.Counters:
		fillWithConstant(&out, 0)
	case !b.file.absent():
		p.fillFromFile(&out, b, shape)
	case !b.values.absent():
		p.fillWithValues(&out, b.values)
	case !b.span.absent():
		out.Low, out.High = p.span(b.span)
	}
	if out.Type == plan.Bool {
		p.keepBoolean(&out, b)
	}
	return out
}

// tolerance is an output's own, or else the manifest's. If neither is written out, integers must be
// exact: an index that is off by one has a tiny relative error, and is wrong.
func (p *planner) tolerance(b buffer, t plan.Type) float64 {
	written := b.tolerance
	if written.absent() {
		written = p.kernel.tolerance
	}
	if written.absent() && !t.IsFloat() {
		return 0
	}
	tolerance := p.number(written, defaultTolerance)
	if tolerance < 0 {
		p.fail(written, "a tolerance cannot be negative")
	}
	return tolerance
}

// keepBoolean draws only zeros and ones. C++ does not say what a bool of any other byte means.
func (p *planner) keepBoolean(out *plan.Buffer, b buffer) {
	if out.Fill == plan.Normal || out.Fill == plan.Bits {
		out.Fill = plan.Uniform
	}
	if out.Low < 0 || out.High > 1 {
		p.fail(b.elementType, "%s is a bool, so its values are 0 and 1", b.name)
	}
}

// defaultRange is where random elements are drawn from if the manifest does not say.
func defaultRange(t plan.Type) (low, high float64) {
	if t.IsFloat() {
		return -1, 1
	}
	if t == plan.Bool {
		return 0, 1
	}
	return 0, 100
}

func (p *planner) span(f formula) (low, high float64) {
	ends := asList(p.value(f))
	if len(ends) == 2 {
		low = p.number(constant(ends[0], f.at), 0)
		high = p.number(constant(ends[1], f.at), 0)
	}
	if len(ends) != 2 || low > high {
		p.fail(f, "a range is [low, high]")
	}
	return low, high
}

// fillWithConstant draws from a range of one number, so that no data need be sent to the worker.
func fillWithConstant(out *plan.Buffer, v float64) {
	out.Fill = plan.Uniform
	out.Low, out.High = v, v
}

// fillWithValues takes one number for every element, or a list of all the elements.
func (p *planner) fillWithValues(out *plan.Buffer, f formula) {
	list, isList := p.value(f).([]any)
	if !isList {
		fillWithConstant(out, p.number(f, 0))
		return
	}
	if int64(len(list)) != out.Count {
		p.fail(f, "%s has %d elements, not %d", out.Name, out.Count, len(list))
	}
	out.Fill = plan.Given
	for _, v := range list {
		out.Data = p.appendElement(out.Data, out.Type, v, f)
	}
}

func (p *planner) fillFromFile(out *plan.Buffer, b buffer, shape []int64) {
	data, err := readArray(p.value(b.file).(string), b.raw, *out, shape)
	if err != nil {
		p.fail(b.file, "%w", err)
	}
	out.Fill = plan.Given
	out.Data = data
}
