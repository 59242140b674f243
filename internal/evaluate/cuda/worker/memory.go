package worker

import (
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

const (
	guardBytes = 16 << 10
	poison     = 0xFF // NaN in every float type, so that reading past an end shows too
)

// block is a buffer on the device, between two guard bands.
type block struct {
	plan.Buffer
	at   cuda.Pointer
	band int64 // bytes in each guard band
}

// blocks are freed together.
type blocks []block

func (list *blocks) free() {
	for _, b := range *list {
		start := b.at - cuda.Pointer(b.band)
		start.Free()
	}
	*list = nil
}

func (list *blocks) bytes() (total int64) {
	for _, b := range *list {
		total += b.Bytes()
	}
	return total
}

// allocate makes and fills a buffer, which then belongs to owner.
func (p *problem) allocate(owner *blocks, buffer plan.Buffer) block {
	band := int64(guardBytes)
	if p.watched {
		band = 0
	}
	size := buffer.Bytes() + 2*band
	start := p.reserve(max(size, 1)) // the driver refuses to allocate nothing
	b := block{Buffer: buffer, at: start + cuda.Pointer(band), band: band}
	*owner = append(*owner, b)

	check(p.stream.Set(start, poison, size))
	switch {
	case b.Count == 0 || b.Fill == plan.Poison:
	case b.Fill == plan.Given:
		check(p.stream.Upload(b.at, b.Data))
	default:
		p.fillRandom(b)
	}
	return b
}

// duplicate makes a copy of a block, which then belongs to owner.
func (p *problem) duplicate(owner *blocks, original block) block {
	buffer := original.Buffer
	buffer.Fill = plan.Poison
	b := p.allocate(owner, buffer)
	check(p.stream.Copy(b.at, original.at, b.Bytes()))
	return b
}

// reserve allocates memory, and drops other problems until there is room.
func (p *problem) reserve(bytes int64) cuda.Pointer {
	for {
		othersOpen := len(p.problems) > 1
		if !othersOpen || leavesHeadroom(bytes) {
			address, err := cuda.Allocate(bytes)
			if !cuda.IsOutOfMemory(err) {
				return must(address, err)
			}
		}
		if !othersOpen {
			owned := p.owned.bytes()
			needed := max(p.bytesToTime(), owned+bytes)
			fail(NoMemory, fmt.Errorf("it needs %d bytes, and %d are free", needed, cuda.FreeMemory()+owned))
		}
		p.drop(p.problems[0].key)
	}
}

// leavesHeadroom reports whether the driver would still have memory for modules and graphs. Asking
// takes time, so it is not asked about small allocations.
func leavesHeadroom(bytes int64) bool {
	const small, headroom = 16 << 20, 256 << 20
	return bytes < small || cuda.FreeMemory() >= bytes+headroom
}
