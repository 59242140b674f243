package worker

import (
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// agreesOnTwoStreams runs the call on two streams at once, each with its own workspaces and outputs,
// and reports whether every output was the same to the bit.
func (c *call) agreesOnTwoStreams(launches int) bool {
	twin := c.newCall(c.plan)
	defer twin.free()
	twin.load()
	twinStream := must(cuda.NewStream())
	defer twinStream.Free()

	var made blocks
	defer made.free()
	twinBuffers := maps.Clone(c.buffers)
	for _, o := range c.outputs {
		twinBuffers[o.name] = c.duplicate(&made, c.buffers[o.name])
	}
	sums := c.allocate(&made, plan.Buffer{Type: "u64", Count: 2 * int64(launches)})
	check(c.stream.Set(sums.at, 0, sums.Bytes()))
	check(c.stream.Wait()) // the other stream does not wait for any of the above

	for i := range launches {
		pair := sums.at + cuda.Pointer(2*wordBytes*i)
		c.enqueueAndSum(c.stream, c.buffers, pair)
		twin.enqueueAndSum(twinStream, twinBuffers, pair+wordBytes)
	}
	check(twinStream.Wait())
	distinct := slices.Compact(c.download(sums.at, 2*launches))
	return len(distinct) == 1
}

// enqueueAndSum enqueues a call, and adds a checksum of its outputs to the word at total.
func (c *call) enqueueAndSum(stream cuda.Stream, in buffers, total cuda.Pointer) {
	c.resetOutputs(stream, in)
	c.enqueue(stream, in)
	for _, o := range c.outputs {
		c.addChecksum(stream, in[o.name], total)
	}
}
