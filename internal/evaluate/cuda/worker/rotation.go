package worker

import (
	"maps"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// A model reads each weight once a token, so it never finds them in L2. To match that, timed calls
// take turns at copies of the cold buffers.

// copiesToEvict returns how many copies of some bytes must take turns for none to be found in L2.
func (w *Worker) copiesToEvict(bytes int64) int {
	if bytes == 0 {
		return 1
	}
	copies := ceilDiv(w.method.CachesToFill*int64(w.device.L2), bytes)
	return int(min(max(copies, w.method.FewestCopies), w.method.MostCopies))
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func (p *problem) coldBytes() (total int64) {
	for _, b := range p.setup.Buffers {
		if b.Cold {
			total += b.Bytes()
		}
	}
	return total
}

// coldCopies counts only the bytes that a call reads, which for experts is a part of the weights.
func (p *problem) coldCopies() int {
	read := p.coldBytes()
	if p.setup.Bytes > 0 {
		read = min(read, int64(p.setup.Bytes))
	}
	return p.copiesToEvict(read)
}

// bytesToTime returns the memory that the buffers and their copies take.
func (p *problem) bytesToTime() int64 {
	total := int64(p.coldCopies()-1) * p.coldBytes()
	total += int64(p.copiesToEvict(p.inPlaceBytes())-1) * p.inPlaceBytes()
	for _, b := range p.setup.Buffers {
		total += b.Bytes()
	}
	return total
}

// makeRotation lists the problem's own buffers, and then the same with other copies of the cold ones.
func (p *problem) makeRotation() {
	if p.rotation != nil {
		return
	}
	rotation := []buffers{p.buffers}
	for len(rotation) < p.coldCopies() {
		next := maps.Clone(p.buffers)
		for name, b := range p.buffers {
			if b.Cold && b.Role != plan.InOut { // those have copies of their own
				next[name] = p.duplicate(&p.owned, b)
			}
		}
		rotation = append(rotation, next)
	}
	p.rotation = rotation
}
