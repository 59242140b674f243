package worker

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/plan"
)

// One element may be out by this many tolerances, of its own size plus the typical size. Rounding
// noise stays well inside that; a wrong tile in a large output, which the norm would hide, does not.
const elementTolerances = 10

// reset poisons the outputs, and gives in-place buffers their first contents.
func (s *session) reset(stream cuda.Stream, in buffers) {
	for _, o := range s.outputs {
		if b := in[o.name]; b.Role == plan.InOut {
			check(stream.Copy(b.at, o.initial.at, b.Bytes()))
		} else {
			check(stream.Set(b.at, poison, b.Bytes()))
		}
	}
}

// brokenGuard returns the name of a block that was written past an end, or "".
func (s *session) brokenGuard(list blocks) string {
	for some := range slices.Chunk(list, resultBytes/8) {
		broken := s.figures(len(some), func() {
			for i, b := range some {
				s.sweep(s.stream, "check_guards", b.band, b.at, b.Bytes(), b.band, s.result(i))
			}
		})
		if i := slices.Index(broken, 1); i >= 0 {
			return some[i].Name
		}
	}
	return ""
}

// verify runs the call once. It returns its reading, with no samples, and roughly its time.
func (c *call) verify() (r plan.Reading, us float64) {
	c.reset(c.stream, c.buffers)
	check(c.stream.Record(c.event(0)))
	c.enqueue(c.stream, c.buffers)
	check(c.stream.Record(c.event(1)))
	if err := c.stream.Wait(); err != nil {
		check(fmt.Errorf("the kernel crashed: %w", err))
	}
	if name := c.brokenGuard(slices.AppendSeq(slices.Clone(c.workspaces), maps.Values(c.buffers))); name != "" {
		panic(abort{Tainted, fmt.Errorf("it wrote outside %s", name)})
	}
	for _, o := range c.outputs {
		relError, detail := c.compare(o)
		if r.RelError = max(r.RelError, relError); detail != "" {
			r.Failure, r.Detail = plan.FailWrong, detail
		}
	}
	if r.Failure != "" && c.sumInputs() != c.checksum {
		panic(abort{Tainted, errors.New("it overwrote its inputs")})
	}
	return r, must(c.event(1).Since(c.event(0)))
}

// compare returns an output's relative error, which is always finite, and what is wrong with it.
func (s *session) compare(o output) (relError float64, detail string) {
	b, tolerance := s.buffers[o.name], s.setup.Tolerance
	found := s.figures(3, func() {
		s.sweep(s.stream, "compare", b.Count, b.at, typeNumber(b.Type), o.right.at, typeNumber(o.right.Type), b.Count,
			math.Sqrt(o.energy/max(o.finite, 1)), elementTolerances*tolerance, s.results)
	})
	if squares := math.Float64frombits(found[0]); squares != 0 {
		relError = math.Sqrt(squares / o.energy)
	}
	wrong, first := found[1], ^found[2]
	switch {
	case math.IsNaN(relError) || math.IsInf(relError, 0):
		return 1, fmt.Sprintf("%s is unwritten, NaN or wrong in %d of %d elements, the first at index %d", b.Name, wrong, b.Count, first)
	case wrong > 0:
		detail = fmt.Sprintf("%s is wrong in %d of %d elements, the first at index %d (relative error %.3g)", b.Name, wrong, b.Count, first, relError)
	case relError > tolerance:
		detail = fmt.Sprintf("%s has a relative error of %.3g, above the tolerance of %g", b.Name, relError, tolerance)
	}
	return relError, detail
}

// repeat runs the call on two streams at once, each with its own workspaces and outputs, and
// reports whether every output was the same to the bit.
func (c *call) repeat(times int) bool {
	other, theirs := &call{session: c.session, plan: c.plan}, maps.Clone(c.buffers)
	defer other.free()
	other.load()
	var made blocks
	defer made.free()
	for _, o := range c.outputs {
		theirs[o.name] = c.duplicate(&made, c.buffers[o.name])
	}
	sums := c.allocate(&made, plan.Buffer{Type: "u64", Count: 2 * int64(times), Fill: plan.Uniform})
	second := must(cuda.NewStream())
	defer second.Free()
	check(c.stream.Wait())
	next := sums.at
	run := func(lane *call, stream cuda.Stream, in buffers) {
		c.reset(stream, in)
		lane.enqueue(stream, in)
		for _, o := range c.outputs {
			c.sweep(stream, "checksum", in[o.name].Bytes()/8, in[o.name].at, in[o.name].Bytes(), next)
		}
		next += 8
	}
	for range times {
		run(c, c.stream, c.buffers)
		run(other, second, theirs)
	}
	check(second.Wait())
	all := must(c.stream.Download(sums.at, sums.Bytes()))
	return slices.Equal(all[8:], all[:len(all)-8])
}
