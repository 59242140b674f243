package worker

import (
	_ "embed"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// ToolsSource is the CUDA of the worker's own kernels, which Open carries compiled.
//
//go:embed tools.cu
var ToolsSource string

const (
	toolThreads = 256
	blocksPerSM = 8 // of toolThreads, which fills an SM

	wordBytes   = 8
	resultWords = 1 << 16 // far more than a problem can have buffers
)

// typeNumber returns an element type as tools.cu numbers it.
func typeNumber(t plan.Type) int64 { return int64(slices.Index(plan.Types, t)) }

func encode(v any) []byte { return must(binary.Append(nil, binary.LittleEndian, v)) }

// launchTool launches one of the kernels of tools.cu. Each value is an argument of 8 bytes.
func (w *Worker) launchTool(stream cuda.Stream, name string, grid int64, values ...any) {
	args := make([][]byte, len(values))
	for i, v := range values {
		args[i] = encode(v)
	}
	function := must(w.tools.Function(name, 0))
	geometry := cuda.Geometry{Grid: [3]int64{grid, 1, 1}, Block: [3]int64{toolThreads, 1, 1}}
	check(stream.Launch(function, geometry, args))
}

// sweep launches a tool that strides over count items.
func (w *Worker) sweep(stream cuda.Stream, name string, count int64, values ...any) {
	grid := min(count/toolThreads+1, blocksPerSM*int64(w.device.SMs))
	w.launchTool(stream, name, grid, values...)
}

// fillRandom seeds by the buffer's name, so that every worker makes the same data.
func (w *Worker) fillRandom(b block) {
	seed := fnv.New64a()
	seed.Write([]byte(b.Name))
	w.sweep(w.stream, "fill", b.Count, b.at, b.Count, typeNumber(b.Type), b.Type.Size(), int64(b.Fill), seed.Sum64(), b.Low, b.High)
}

// addChecksum adds a checksum of a block to the word at total.
func (w *Worker) addChecksum(stream cuda.Stream, b block, total cuda.Pointer) {
	w.sweep(stream, "checksum", b.Bytes()/wordBytes, b.at, b.Bytes(), total)
}

// result returns the address of a word of the results.
func (w *Worker) result(i int) cuda.Pointer { return w.results + cuda.Pointer(wordBytes*i) }

// collect zeroes the first n words of the results, lets enqueue fill them, and returns them.
func (w *Worker) collect(n int, enqueue func()) []uint64 {
	check(w.stream.Set(w.results, 0, int64(n*wordBytes)))
	enqueue()
	return w.download(w.results, n)
}

// download waits for the stream, and returns n words.
func (w *Worker) download(from cuda.Pointer, n int) []uint64 {
	data := must(w.stream.Download(from, int64(n*wordBytes)))
	words := make([]uint64, n)
	must(binary.Decode(data, binary.LittleEndian, words))
	return words
}
