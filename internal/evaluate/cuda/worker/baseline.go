package worker

import "github.com/tuna-autotuner/tuna/internal/spec/plan"

// baseline is what a problem's time is compared with. It is timed exactly as a config is.
type baseline struct {
	work
	available bool // false if it does not apply, is not installed, or does not fit in memory
}

// addBaselines has the sampler time the baselines that the run asks for, and that can be had.
func (p *problem) addBaselines(s *sampler, reply *Reply) {
	if s.run.Cublas {
		s.run.stopIfLate()
		if p.cublasBaseline == nil {
			p.cublasBaseline = p.makeBaseline(p.cublasWork)
		}
		p.cublasBaseline.addTo(s, &reply.Cublas)
	}
	if s.run.Floor {
		s.run.stopIfLate()
		if p.floorBaseline == nil {
			p.floorBaseline = p.makeBaseline(p.floorWork)
		}
		p.floorBaseline.addTo(s, &reply.Floor)
	}
}

func (b *baseline) addTo(s *sampler, samples *[]float64) {
	if b.available {
		s.add(b.work, samples)
	}
}

func (p *problem) makeBaseline(build func(owner *blocks) (w work, applies bool)) *baseline {
	var b baseline
	var made blocks
	stop := attempt(func() {
		b.work, b.available = build(&made)
		if b.available {
			b.us = p.estimate(b.work)
		}
	})
	if stop.fault != None {
		made.free()
		return &baseline{}
	}
	p.owned = append(p.owned, made...)
	return &b
}

// estimate is only good for sizing a graph. A lone call of cuBLAS can take twice its time in one, as
// the card waits while the host chooses a kernel.
func (p *problem) estimate(w work) (us float64) {
	w.enqueue(0) // cuBLAS chooses and loads its kernel here
	elapsed := p.stopwatch(func() { w.enqueue(w.copies - 1) })
	check(p.stream.Wait())
	return elapsed()
}

// cublasWork is the dense product. Its second operand is the weights, and is cold if the problem's are.
func (p *problem) cublasWork(owner *blocks) (work, bool) {
	g := p.setup.Cublas
	if g == nil {
		return work{}, false
	}
	cublas := must(p.cublas())
	a := p.allocate(owner, plan.Buffer{Name: "a", Type: g.Type, Count: g.M * g.K, Fill: plan.Normal})
	b := p.allocate(owner, plan.Buffer{Name: "b", Type: g.Type, Count: g.N * g.K, Fill: plan.Normal})
	c := p.allocate(owner, plan.Buffer{Name: "c", Type: g.Type, Count: g.M * g.N})
	weights := []block{b}
	for p.coldBytes() > 0 && len(weights) < p.copiesToEvict(b.Bytes()) {
		weights = append(weights, p.duplicate(owner, b))
	}
	enqueue := func(call int) {
		check(cublas.Gemm(string(g.Type), g.M, g.N, g.K, a.at, weights[call%len(weights)].at, c.at, g.TransposeA, g.TransposeB))
	}
	return work{enqueue: enqueue, copies: len(weights)}, true
}

// floorWork only reads as many bytes as the problem moves.
func (p *problem) floorWork(owner *blocks) (work, bool) {
	const vectorBytes, vectorsPerBlock = 16, 4 * toolThreads // as read_only in tools.cu takes them
	vectors := int64(p.setup.Bytes) / vectorBytes
	if vectors == 0 {
		return work{}, false
	}
	buffer := plan.Buffer{Name: "floor", Type: "u64", Count: vectors * vectorBytes / wordBytes, Fill: plan.Bits}
	var data []block
	for range p.copiesToEvict(buffer.Bytes()) {
		data = append(data, p.allocate(owner, buffer))
	}
	enqueue := func(call int) {
		p.launchTool(p.stream, "read_only", ceilDiv(vectors, vectorsPerBlock), data[call%len(data)].at, vectors, p.results)
	}
	return work{enqueue: enqueue, copies: len(data)}, true
}
