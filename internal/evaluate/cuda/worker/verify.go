package worker

import (
	"fmt"
	"math"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/clock"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// Launches are checked in batches: the device compares each as it ends, and the host reads all the
// results at once. A batch is short, so that a deadline holds and a failure ends the check soon.
const (
	mostInBatch = 64
	batchTime   = 10 * time.Millisecond
)

// resetOutputs poisons the outputs, and gives in-place buffers their first contents.
func (p *problem) resetOutputs(stream cuda.Stream, in buffers) {
	for _, o := range p.outputs {
		if b := in[o.name]; b.Role == plan.InOut {
			check(stream.Copy(b.at, o.initial.at, b.Bytes()))
		} else {
			check(stream.Set(b.at, poison, b.Bytes()))
		}
	}
}

// verification is what the checked launches of a call have shown so far.
type verification struct {
	launches int
	relError float64       // the worst
	fault    string        // what was wrong with the last launch
	us       float64       // the least time on the device, which is only an estimate
	took     time.Duration // on the host, checks and all
}

func (v *verification) reading() plan.Reading {
	if v.fault == "" {
		return plan.Reading{RelError: v.relError}
	}
	return plan.Reading{Failure: plan.FailWrong, Detail: v.fault, RelError: v.relError}
}

func (v *verification) perLaunch() time.Duration { return v.took / time.Duration(max(v.launches, 1)) }

// verify checks the run's launches in a row, up to the first that is wrong.
func (c *call) verify(r *Run) {
	v := &c.verified
	v.us = math.Inf(1)
	for v.launches < r.Launches && v.fault == "" {
		// However slow the call, it is checked on a repeated launch.
		if r.CheckFor > 0 && v.took >= r.CheckFor && v.launches > 1 {
			return
		}
		r.stopIfLate()
		c.checkLaunches(min(c.batchSize(), r.Launches-v.launches))
	}
	if v.fault != "" && v.launches > 1 {
		v.fault = fmt.Sprintf("on launch %d, %s", v.launches, v.fault)
	}
}

func (c *call) batchSize() int {
	if c.verified.launches == 0 {
		return 1
	}
	fit := int(batchTime / c.verified.perLaunch())
	return max(1, min(fit, mostInBatch, resultWords/c.wordsPerLaunch()))
}

// wordsPerLaunch is the size of one launch's results: a comparison for each output, and then a flag
// for each buffer of counters.
func (c *call) wordsPerLaunch() int { return comparisonWords*len(c.outputs) + len(c.counters()) }

// checkLaunches runs a batch, and adds what it shows to c.verified.
func (c *call) checkLaunches(count int) {
	v := &c.verified
	start := clock.Now()
	words := c.wordsPerLaunch()
	var elapsed func() float64
	results := c.collect(count*words, func() {
		for i := range count {
			c.resetFor(v.launches + i + 1)
			elapsed = c.stopwatch(func() { c.enqueue(c.stream, c.buffers) })
			c.enqueueChecks(i * words)
		}
	})
	v.us = min(v.us, elapsed())
	v.took += clock.Now().Sub(start)
	for i := 0; i < count && v.fault == ""; i++ {
		v.launches++
		c.judge(results[i*words : (i+1)*words])
	}
}

// resetFor prepares the buffers for the launch with this number, counting from 1.
//
// Even launches find the workspaces as the launch before left them, as they would in production.
// Odd ones find poison, since every launch has the same data: what one left would hide a read that
// comes before its write.
func (c *call) resetFor(launch int) {
	c.resetOutputs(c.stream, c.buffers)
	if launch%2 == 0 {
		return
	}
	for _, b := range c.workspaces {
		if b.Fill == plan.Poison {
			check(c.stream.Set(b.at, poison, b.Bytes()))
		}
	}
}

// enqueueChecks leaves a launch's results from the word `first` on.
func (c *call) enqueueChecks(first int) {
	for i, o := range c.outputs {
		c.enqueueComparison(o, c.result(first+comparisonWords*i))
	}
	c.enqueueCounterChecks(first + comparisonWords*len(c.outputs))
}

// judge reads one launch's results.
func (c *call) judge(results []uint64) {
	v := &c.verified
	for i, o := range c.outputs {
		relError, fault := c.judgeOutput(o, results[comparisonWords*i:])
		v.relError = max(v.relError, relError)
		if fault != "" && c.setup.ByDefault && c.buffers[o.name].Expect == "" {
			fault += plan.NoReference
		}
		if v.fault == "" {
			v.fault = fault
		}
	}
	if v.fault == "" {
		v.fault = c.judgeCounters(results[comparisonWords*len(c.outputs):])
	}
}

// verifyAfterTiming looks for what many launches in a row have left behind. Screening checks only
// the counters, which takes no launch.
func (c *call) verifyAfterTiming(r *Run) {
	v := &c.verified
	if count := len(c.counters()); count > 0 {
		v.fault = c.judgeCounters(c.collect(count, func() { c.enqueueCounterChecks(0) }))
	}
	if r.Final && v.fault == "" {
		r.stopIfLate()
		c.checkLaunches(1)
	}
	if v.fault != "" {
		v.fault = "after timing, " + v.fault
	}
}

func (c *call) counters() (list blocks) {
	for _, b := range c.workspaces {
		if b.Role == plan.Counters {
			list = append(list, b)
		}
	}
	return list
}

func (c *call) enqueueCounterChecks(first int) {
	for i, b := range c.counters() {
		c.sweep(c.stream, "check_zeros", b.Bytes(), b.at, b.Bytes(), c.result(first+i))
	}
}

func (c *call) judgeCounters(flags []uint64) (fault string) {
	for i, b := range c.counters() {
		if flags[i] != 0 {
			return fmt.Sprintf("it left the counters %s set, and each call must leave them zero", b.Name)
		}
	}
	return ""
}
