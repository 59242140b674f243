package worker

import (
	"fmt"
	"slices"
)

// checkForDamage fails the request if its calls wrote where they must not: past the end of a buffer,
// or to one that they may only read. Such damage stays, so one look at the end sees that of any launch.
func (p *problem) checkForDamage(calls []*call) {
	var reachable blocks
	for _, b := range p.setup.Buffers {
		reachable = append(reachable, p.buffers[b.Name])
	}
	for _, c := range calls {
		reachable = append(reachable, c.workspaces...)
	}
	if name := p.brokenGuard(reachable); name != "" {
		fail(Tainted, fmt.Errorf("it wrote outside %s", name))
	}
	for i, sum := range p.sumInputs() {
		if sum != p.checksums[i] {
			const hint = "a buffer that a call writes needs the role output, inout or workspace"
			fail(Tainted, fmt.Errorf("it overwrote its input %s; %s", p.setup.Buffers[i].Name, hint))
		}
	}
}

// brokenGuard returns the name of a block that was written past an end, or "".
func (p *problem) brokenGuard(list blocks) string {
	broken := p.collect(len(list), func() {
		for i, b := range list {
			p.sweep(p.stream, "check_guards", b.band, b.at, b.Bytes(), b.band, p.result(i))
		}
	})
	if i := slices.Index(broken, 1); i >= 0 {
		return list[i].Name
	}
	return ""
}

// sumInputs returns a checksum for each of the setup's buffers, or 0 for one that calls may write.
func (p *problem) sumInputs() []uint64 {
	return p.collect(len(p.setup.Buffers), func() {
		for i, b := range p.setup.Buffers {
			if !b.Role.Checked() {
				p.addChecksum(p.stream, p.buffers[b.Name], p.result(i))
			}
		}
	})
}
