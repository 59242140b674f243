package worker

import (
	"maps"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// A kernel that updates a buffer in place may be far quicker on its own output, as a sort is. So each
// call in a sample has its own copy of such buffers, and all are restored before the clock starts.

func (p *problem) inPlaceBytes() (total int64) {
	for _, b := range p.setup.Buffers {
		if b.Role == plan.InOut {
			total += b.Bytes()
		}
	}
	return total
}

// makeInPlaceCopies makes as many as it takes to fill L2 several times, which keeps a sample long.
// The problem's own buffers are the first.
func (p *problem) makeInPlaceCopies() {
	if p.inPlace != nil || p.inPlaceBytes() == 0 {
		return
	}
	copies := make([]buffers, p.copiesToEvict(p.inPlaceBytes()))
	for i := range copies {
		copies[i] = buffers{}
		for name, b := range p.buffers {
			if b.Role != plan.InOut {
				continue
			}
			if i > 0 {
				b = p.duplicate(&p.owned, b)
			}
			copies[i][name] = b
		}
	}
	p.inPlace = copies
}

// withInPlaceCopy returns `in` with the copies of the in-place buffers that a sample's call uses.
func (p *problem) withInPlaceCopy(in buffers, call int) buffers {
	if p.inPlace == nil {
		return in
	}
	in = maps.Clone(in)
	maps.Copy(in, p.inPlace[call])
	return in
}

// restoreInPlace gives a call's copies their first contents.
func (p *problem) restoreInPlace(call int) {
	for _, o := range p.outputs {
		if b, ok := p.inPlace[call][o.name]; ok {
			check(p.stream.Copy(b.at, o.initial.at, b.Bytes()))
		}
	}
}
