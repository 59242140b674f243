package worker

import (
	"context"
	"time"

	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/plan"
)

func (r *Run) late() bool { return !r.Deadline.IsZero() && time.Now().After(r.Deadline) }

func (s *session) run(r *Run, reply *Reply) {
	n := len(r.Plans)
	reply.Readings, reply.Hot, reply.CPU, reply.Bytes = make([]plan.Reading, n), make([][]float64, n), make([]float64, n), s.setup.Bytes
	calls, field := make([]*call, n), &field{Worker: s.Worker, Run: r}
	for i, p := range r.Plans {
		calls[i] = &call{session: s, plan: p}
	}
	defer func() {
		field.free()
		for _, c := range calls {
			c.free()
		}
	}()
	for i, c := range calls {
		if r.late() {
			panic(abort{Late, context.DeadlineExceeded})
		}
		reading, us := c.admit()
		if reply.Readings[i] = reading; reading.Failure != "" || r.Rounds == 0 {
			continue
		}
		s.rotate()
		field.enter(&reply.Readings[i].Samples, us, len(s.rotation), func(turn int) { c.enqueue(s.stream, s.rotation[turn]) })
		if r.Hot {
			field.enter(&reply.Hot[i], us, 1, func(int) { c.enqueue(s.stream, s.rotation[len(s.rotation)-1]) })
		}
	}
	if r.Cublas && !r.late() {
		s.enter(field, &reply.Cublas, &s.cublasCall, s.makeCublas)
	}
	if r.Floor && !r.late() {
		s.enter(field, &reply.Floor, &s.floorCall, s.makeFloor)
	}
	field.sample(reply)
	for i, c := range calls {
		if reading := &reply.Readings[i]; reading.Failure == "" {
			c.afterTiming(r, reading, &reply.CPU[i])
		}
	}
	reply.Buffers = map[string][]byte{}
	for _, name := range r.Read {
		if b, ok := s.buffers[name]; ok {
			reply.Buffers[name] = must(s.stream.Download(b.at, b.Bytes()))
		}
	}
}

// admit loads and verifies a call. A launch that the driver refuses is the config's own failure.
func (c *call) admit() (reading plan.Reading, us float64) {
	stop := attempt(func() {
		c.load()
		reading, us = c.verify()
	})
	if stop.fault == Failed && cuda.Synchronize() == nil {
		return plan.Reading{Failure: plan.FailRuntime, Detail: stop.Error()}, 0
	} else if stop.fault != None {
		panic(stop)
	}
	return reading, us
}

func (c *call) afterTiming(r *Run, reading *plan.Reading, cpu *float64) {
	if r.Hot && !r.late() {
		*cpu = c.hostTime()
	}
	if r.Repeats > 0 && !c.repeat(r.Repeats) {
		reading.Failure, reading.Detail = plan.FailWrong, "its output differs from run to run"
	}
	if !r.Recheck || r.late() {
		return
	}
	if again, _ := c.verify(); again.Failure != "" {
		*reading = again
		reading.Detail = "after timing, " + again.Detail
	}
}

// hostTime returns what a host waits for one call with cold weights, launch and all.
func (c *call) hostTime() float64 {
	const calls = 4
	start := time.Now()
	for turn := range calls {
		c.enqueue(c.stream, c.rotation[(turn+1)%len(c.rotation)])
		check(c.stream.Wait())
	}
	return time.Since(start).Seconds() * 1e6 / calls
}
