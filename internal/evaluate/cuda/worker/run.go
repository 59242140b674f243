package worker

import (
	"context"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/clock"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

func (r *Run) stopIfLate() {
	if !r.Deadline.IsZero() && clock.Now().After(r.Deadline) {
		fail(Late, context.DeadlineExceeded)
	}
}

// A call this long is screened by the times of its checked launches. Neither the delay of a launch
// nor what L2 holds makes a difference to it, and more launches would only use up the budget.
const slowCallUS = 100_000

func (p *problem) run(r *Run) Reply {
	reply := Reply{Results: make([]Result, len(r.Plans)), Bytes: p.setup.Bytes}
	calls := make([]*call, len(r.Plans))
	for i := range calls {
		calls[i] = p.newCall(r.Plans[i])
		defer calls[i].free()
	}
	s := &sampler{Worker: p.Worker, run: r}
	defer s.free()

	for i, c := range calls {
		result := &reply.Results[i]
		result.Reading = c.loadAndVerify(r)
		result.PerLaunch = c.verified.perLaunch()
		if result.Reading.Failure == "" && r.Rounds > 0 {
			c.addTo(s, result)
		}
	}
	p.addBaselines(s, &reply)
	s.sample()
	reply.ClockShare = s.clockShare
	for i, c := range calls {
		if result := &reply.Results[i]; result.Reading.Failure == "" {
			c.afterSampling(r, result)
		}
	}
	p.checkForDamage(calls)
	reply.Buffers = p.readBuffers(r.Read)
	return reply
}

// loadAndVerify returns a reading with no samples. A launch that the driver refuses, and that leaves
// the context alive, is the config's own failure.
func (c *call) loadAndVerify(r *Run) plan.Reading {
	stop := attempt(func() {
		if c.plan.Reference != nil {
			c.makeOwnAnswers()
		}
		c.load()
		c.verify(r)
	})
	if stop.fault == Failed && cuda.Synchronize() == nil {
		return plan.Reading{Failure: plan.FailRuntime, Detail: stop.err.Error()}
	}
	if stop.fault != None {
		panic(stop)
	}
	return c.verified.reading()
}

// addTo has the sampler time a verified call.
func (c *call) addTo(s *sampler, result *Result) {
	if !s.run.Final && c.verified.us >= slowCallUS {
		result.Reading.Samples = []float64{c.verified.us}
		return
	}
	c.makeRotation()
	c.makeInPlaceCopies()
	s.add(c.workOn(c.rotation), &result.Reading.Samples)
	if s.run.Hot {
		// The last copy is the one that the cold calls before it have left in L2.
		s.add(c.workOn(c.rotation[len(c.rotation)-1:]), &result.Hot)
	}
	if s.run.Final {
		s.keepBack += c.verified.perLaunch() // for verifying it again
	}
}

// workOn returns the call as work that takes turns at some copies of the weights.
func (c *call) workOn(rotation []buffers) work {
	w := work{copies: len(rotation), us: c.verified.us}
	w.enqueue = func(call int) { c.enqueue(c.stream, c.withInPlaceCopy(rotation[call%len(rotation)], call)) }
	if c.inPlace != nil {
		w.restore = c.restoreInPlace
		w.freshCalls = len(c.inPlace)
	}
	return w
}

func (c *call) afterSampling(r *Run, result *Result) {
	if r.Hot {
		result.HostUS = c.hostTime(r)
	}
	if r.TwoStreams > 0 && !c.agreesOnTwoStreams(r.TwoStreams) {
		c.verified.fault = "its output differs from run to run"
	} else if r.Rounds > 0 {
		c.verifyAfterTiming(r)
	}
	if c.verified.fault != "" {
		*result = Result{Reading: c.verified.reading()}
	}
}

// hostTime returns the microseconds that a host waits for one call with cold weights, launch and all.
func (c *call) hostTime(r *Run) float64 {
	const calls = 4
	var total time.Duration
	for turn := range calls {
		r.stopIfLate()
		in := c.rotation[(turn+1)%len(c.rotation)] // all have the first copy of the in-place buffers
		if c.inPlace != nil {
			c.restoreInPlace(0)
			check(c.stream.Wait())
		}
		start := clock.Now()
		c.enqueue(c.stream, in)
		check(c.stream.Wait())
		total += clock.Now().Sub(start)
	}
	return microseconds(total) / calls
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// readBuffers leaves out the names that the problem lacks.
func (p *problem) readBuffers(names []string) map[string][]byte {
	contents := map[string][]byte{}
	for _, name := range names {
		if b, ok := p.buffers[name]; ok {
			contents[name] = must(p.stream.Download(b.at, b.Bytes()))
		}
	}
	return contents
}
