package worker

import (
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/plan"
)

const (
	guardBytes  = 16 << 10
	poison      = 0xFF // NaN in every float type, so that reading past an end shows too
	resultBytes = 4096
)

// block is a buffer on the device, between two guard bands.
type block struct {
	plan.Buffer
	at   cuda.Pointer
	band int64
}

// blocks are freed together.
type blocks []block

func (list *blocks) free() {
	for _, b := range *list {
		(b.at - cuda.Pointer(b.band)).Free()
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
func (s *session) allocate(owner *blocks, buffer plan.Buffer) block {
	size := buffer.Bytes() + 2*s.band
	base := s.reserve(max(size, 1))
	b := block{buffer, base + cuda.Pointer(s.band), s.band}
	*owner = append(*owner, b)
	check(s.stream.Set(base, poison, size))
	switch {
	case b.Count == 0 || b.Fill == plan.Poison:
	case b.Fill == plan.Given:
		check(s.stream.Upload(b.at, b.Data))
	default:
		seed := fnv.New64a()
		seed.Write([]byte(b.Name))
		s.sweep(s.stream, "fill", b.Count, b.at, b.Count, typeNumber(b.Type), b.Type.Size(), int64(b.Fill), seed.Sum64(), b.Low, b.High)
	}
	return b
}

func (s *session) duplicate(owner *blocks, original block) block {
	original.Fill = plan.Poison
	b := s.allocate(owner, original.Buffer)
	check(s.stream.Copy(b.at, original.at, b.Bytes()))
	return b
}

func typeNumber(t plan.Type) int64 { return int64(slices.Index(plan.Types, t)) }

func encode(v any) []byte { return must(binary.Append(nil, binary.LittleEndian, v)) }

const toolThreads = 256

// tool launches one of the kernels of tools.cu.
func (w *Worker) tool(stream cuda.Stream, name string, grid int64, values ...any) {
	args := make([][]byte, len(values))
	for i, v := range values {
		args[i] = encode(v)
	}
	geometry := cuda.Geometry{Grid: [3]int64{grid, 1, 1}, Block: [3]int64{toolThreads, 1, 1}}
	check(stream.Launch(must(w.tools.Function(name, 0)), geometry, args))
}

// sweep launches a tool that strides over count items.
func (w *Worker) sweep(stream cuda.Stream, name string, count int64, values ...any) {
	w.tool(stream, name, min(count/toolThreads+1, 8*int64(w.device.SMs)), values...)
}

// figures zeroes the results, lets enqueue fill them, and returns the first n.
func (w *Worker) figures(n int, enqueue func()) []uint64 {
	check(w.stream.Set(w.results, 0, int64(8*n)))
	enqueue()
	words := make([]uint64, n)
	must(binary.Decode(must(w.stream.Download(w.results, int64(8*n))), binary.LittleEndian, words))
	return words
}

func (w *Worker) result(i int) cuda.Pointer { return w.results + cuda.Pointer(8*i) }
