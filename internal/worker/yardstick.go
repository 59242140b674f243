package worker

import (
	"github.com/tuna-autotuner/tuna/internal/plan"
)

// yardstick is what a problem's time is compared with. It is timed exactly as a config is.
type yardstick struct {
	copies  int
	us      float64
	enqueue func(turn int) // nil if the yardstick cannot be had
}

// enter adds a yardstick to the field, and builds it first if this is its first use. One that is
// not installed, or that does not fit in memory, is left out.
func (s *session) enter(f *field, samples *[]float64, kept **yardstick, build func(*blocks) yardstick) {
	if *kept == nil {
		*kept = &yardstick{}
		var made blocks
		if stop := attempt(func() { **kept = s.estimate(build(&made)) }); stop.fault != None {
			made.free()
		}
		s.owned = append(s.owned, made...)
	}
	if y := *kept; y.enqueue != nil {
		f.enter(samples, y.us, y.copies, y.enqueue)
	}
}

func (s *session) estimate(y yardstick) yardstick {
	if y.enqueue == nil {
		return y
	}
	y.enqueue(0) // cuBLAS chooses and loads its kernel here
	check(s.stream.Record(s.event(0)))
	y.enqueue(y.copies - 1)
	check(s.stream.Record(s.event(1)))
	check(s.stream.Wait())
	y.us = must(s.event(1).Since(s.event(0)))
	return y
}

func (s *session) makeCublas(made *blocks) yardstick {
	g := s.setup.Cublas
	if g == nil {
		return yardstick{}
	}
	cublas := must(s.cublas())
	a := s.allocate(made, plan.Buffer{Name: "a", Type: g.Type, Count: g.M * g.K, Fill: plan.Normal})
	b := []block{s.allocate(made, plan.Buffer{Name: "b", Type: g.Type, Count: g.N * g.K, Fill: plan.Normal})}
	c := s.allocate(made, plan.Buffer{Name: "c", Type: g.Type, Count: g.M * g.N})
	for s.coldBytes() > 0 && len(b) < s.copies(b[0].Bytes()) {
		b = append(b, s.duplicate(made, b[0]))
	}
	return yardstick{copies: len(b), enqueue: func(turn int) {
		check(cublas.Gemm(string(g.Type), g.M, g.N, g.K, a.at, b[turn].at, c.at, g.TransposeA, g.TransposeB))
	}}
}

func (s *session) makeFloor(made *blocks) yardstick {
	const vectorBytes, vectorsPerBlock = 16, 4 * toolThreads
	vectors := int64(s.setup.Bytes) / vectorBytes
	if vectors == 0 {
		return yardstick{}
	}
	var data []block
	for range s.copies(vectors * vectorBytes) {
		data = append(data, s.allocate(made, plan.Buffer{Name: "floor", Type: "u64", Count: 2 * vectors, Fill: plan.Bits}))
	}
	return yardstick{copies: len(data), enqueue: func(turn int) {
		s.tool(s.stream, "read_only", (vectors+vectorsPerBlock-1)/vectorsPerBlock, data[turn].at, vectors, s.results)
	}}
}
