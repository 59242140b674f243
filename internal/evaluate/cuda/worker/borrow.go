package worker

import (
	"cmp"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// A reference is plain, and so slow: at large batches it takes longer than all of a problem's trials. Where
// a kernel's rows are independent, a smaller batch's right answer is the start of a larger one's.

// lender returns an open problem of the same family whose test data begins with all of this one's, or nil.
func (p *problem) lender() *problem {
	for _, other := range p.problems {
		if other != p && p.setup.Family != "" && other.setup.Family == p.setup.Family && p.isStartOf(other) {
			return other
		}
	}
	return nil
}

// isStartOf compares the data itself, so that only the rows' independence is taken on the manifest's word.
func (p *problem) isStartOf(other *problem) bool {
	var own, theirs blocks
	for name, b := range p.buffers {
		larger := other.buffers[name]
		if larger.Type != b.Type || larger.Count < b.Count || b.Role == plan.Packed && larger.Count != b.Count {
			return false
		}
		if b.Role == plan.Input || b.Role == plan.Stored || b.Role == plan.InOut {
			larger.Count = b.Count
			own, theirs = append(own, b), append(theirs, larger)
		}
	}
	return slices.Equal(p.checksumsOf(own), p.checksumsOf(theirs))
}

func (p *problem) checksumsOf(list blocks) []uint64 {
	return p.collect(len(list), func() {
		for i, b := range list {
			p.addChecksum(p.stream, b, p.result(i))
		}
	})
}

// borrow copies the lender's packed weights, and the start of its right answers. It allocates nothing,
// since that could drop the lender.
func (p *problem) borrow(lender *problem) {
	for name, b := range p.buffers {
		if b.Role == plan.Packed {
			check(p.stream.Copy(b.at, lender.buffers[name].at, b.Bytes()))
		}
	}
	for _, o := range lender.outputs {
		answer := p.buffers[cmp.Or(p.buffers[o.name].Expect, o.name)]
		check(p.stream.Copy(answer.at, o.right.at, answer.Bytes()))
	}
	check(p.stream.Wait())
}
