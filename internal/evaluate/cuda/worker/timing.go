package worker

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/clock"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

// Rounds are planned to fill this share of the time to the deadline, since their length is an estimate.
const plannedShare = 0.9

// work is something to time: a config's call, or a baseline.
type work struct {
	enqueue func(call int) // one of a sample's calls, which take turns at the copies of the weights
	copies  int
	us      float64 // the least time seen for one call

	// These are set if a call updates buffers in place.
	restore    func(call int) // gives a call fresh data
	freshCalls int            // how many calls can have it at once
}

// series is the samples of one work. A sample is a replay of a graph of back-to-back calls.
type series struct {
	work
	graph     cuda.Graph
	restoring cuda.Graph // replayed before graph, off the clock; zero if there is nothing to restore
	calls     int        // in the graph
	samples   *[]float64
}

func (one *series) free() {
	one.graph.Free()
	one.restoring.Free()
	one.graph = 0
	one.restoring = 0
}

// sampler times several works in turns, so that a drift in the card's speed touches all alike.
type sampler struct {
	*Worker
	run         *Run
	series      []*series
	keepBack    time.Duration // from the deadline, for what follows the rounds
	lastRoundUS float64       // restoring included
	clockShare  float64
}

func (s *sampler) free() {
	for _, one := range s.series {
		one.free()
	}
}

// add has the next sample time w, and leave its times in samples.
func (s *sampler) add(w work, samples *[]float64) {
	one := &series{work: w, samples: samples}
	s.series = append(s.series, one)
	s.capture(one)
}

// callsPerSample returns how many calls fill a sample's window with whole rotations.
func (s *sampler) callsPerSample(w work) int {
	us := max(w.us, 1)
	rotations := int(math.Ceil(s.run.WindowUS / (us * float64(w.copies))))
	rotations = min(rotations, max(1, s.method.MostCalls/w.copies))
	calls := min(rotations*w.copies, max(1, int(s.method.LongestUS/us)))
	if w.restore != nil {
		return min(calls, w.freshCalls)
	}
	return calls
}

// record returns a graph of what enqueue puts on the stream for each of some calls.
func (w *Worker) record(calls int, enqueue func(call int)) cuda.Graph {
	enqueueAll := func() {
		for call := range calls {
			enqueue(call)
		}
	}
	return must(w.stream.Capture(func() error { return attempt(enqueueAll).err }))
}

func (s *sampler) capture(one *series) {
	one.free()
	one.calls = s.callsPerSample(one.work)
	one.graph = s.record(one.calls, one.enqueue)
	if one.restore != nil {
		one.restoring = s.record(one.calls, one.restore)
	}
}

func (s *sampler) sample() {
	if len(s.series) == 0 {
		return
	}
	s.warmUp()
	if !s.anyUnderCutoff() {
		// Only screening has a cutoff, and this is enough to show that a config has lost.
		for _, one := range s.series {
			*one.samples = []float64{one.us}
		}
		return
	}
	for i, samples := range s.replay(s.affordable(s.rounds())) {
		*s.series[i].samples = samples
	}
}

// rounds gives a long call one sample when it is screened. That is long enough for a disturbance to be lost in it.
func (s *sampler) rounds() int {
	const longCallUS = 500
	if !s.run.Final && s.series[0].us >= longCallUS {
		return 1
	}
	return s.run.Rounds
}

func (s *sampler) anyUnderCutoff() bool {
	cutoff := s.run.CutoffUS
	return cutoff == 0 || slices.ContainsFunc(s.series, func(one *series) bool { return one.us < cutoff })
}

// warmUp replays each graph once, which uploads it. A first estimate can be far too long, so a graph
// that proves too short is made again, and warmed up in its turn.
func (s *sampler) warmUp() {
	for again := true; again; {
		again = false
		for i, samples := range s.replay(s.affordable(1)) {
			one := s.series[i]
			one.us = min(one.us, samples[0])
			if s.tooShort(one) {
				s.capture(one)
				again = true
			}
		}
	}
}

// tooShort reports whether a graph fills under half of its window, or leaves out copies that it has
// room for. A gain of under a tenth is only noise in the estimate.
func (s *sampler) tooShort(one *series) bool {
	growth := float64(s.callsPerSample(one.work)) / float64(one.calls)
	return growth > 2 || one.calls < one.copies && growth > 1.1
}

// affordable returns how many of the wanted rounds fit before the deadline. If too few do, the run
// is Late: a lone launch or a warm-up is no measurement, and must never pass for one.
func (s *sampler) affordable(wanted int) int {
	if s.run.Deadline.IsZero() {
		return wanted
	}
	roundUS := 1.0
	for _, one := range s.series {
		roundUS += one.us * float64(one.calls)
	}
	leftUS := plannedShare * microseconds(s.run.Deadline.Sub(clock.Now())-s.keepBack)
	fit := int(leftUS / max(roundUS, s.lastRoundUS))
	if fit < min(wanted, s.method.FewestRounds) {
		fail(Late, context.DeadlineExceeded)
	}
	return min(wanted, fit)
}

// span is the events round one replay.
type span struct{ start, end cuda.Event }

// replay runs every graph in turn, for some rounds, and returns each series' time for a call in each round.
func (s *sampler) replay(rounds int) [][]float64 {
	spans := s.enqueueRounds(rounds)
	if s.run.Final {
		s.clockShare = s.device.ClockShare() // while the card is still under load
	}
	check(s.stream.Wait())

	samples := make([][]float64, len(s.series))
	for i, replay := range spans {
		which := i % len(s.series)
		us := must(replay.end.Since(replay.start))
		samples[which] = append(samples[which], us/float64(s.series[which].calls))
	}
	s.lastRoundUS = must(spans[len(spans)-1].end.Since(s.event(0))) / float64(rounds)
	return samples
}

// enqueueRounds queues everything at once, so that the device does not wait for the host between replays.
func (s *sampler) enqueueRounds(rounds int) []span {
	spans := make([]span, rounds*len(s.series))
	s.event(2 * len(spans)) // makes the events now, and not between two replays
	used := 0
	stamp := func() cuda.Event {
		event := s.event(used)
		used++
		check(s.stream.Record(event))
		return event
	}
	start := stamp()
	for i := range spans {
		one := s.series[i%len(s.series)]
		if one.restoring != 0 {
			check(s.stream.Replay(one.restoring))
			start = stamp()
		}
		check(s.stream.Replay(one.graph))
		spans[i] = span{start: start, end: stamp()}
		start = spans[i].end
	}
	return spans
}
