package worker

import (
	"math"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/cuda"
)

const (
	mostCalls = 512
	// A rotation is cut short at this length. Reading all its copies takes under 1% of that, so it
	// no longer matters where they are read from.
	longestUS = 10_000
)

// contender is something to time: a graph of back-to-back calls, each on the next copy of the weights.
type contender struct {
	enqueue func(turn int)
	copies  int
	us      float64 // the least time seen for one call
	samples *[]float64

	graph cuda.Graph
	calls int
}

// field is what is timed together. Samples take turns, so that a drift in the card's speed touches all alike.
type field struct {
	*Worker
	*Run
	contenders []*contender
}

func (f *field) free() {
	for _, c := range f.contenders {
		c.graph.Free()
	}
}

// enter adds a contender whose call takes roughly `us`.
func (f *field) enter(samples *[]float64, us float64, copies int, enqueue func(turn int)) {
	c := &contender{enqueue: enqueue, copies: copies, us: us, samples: samples}
	f.capture(c)
	f.contenders = append(f.contenders, c)
}

// length returns how many calls fill a sample's window with whole rotations.
func (f *field) length(c *contender) int {
	us := max(c.us, 1)
	rotations := min(int(math.Ceil(f.WindowUS/us/float64(c.copies))), max(1, mostCalls/c.copies))
	return min(rotations*c.copies, max(1, int(longestUS/us)))
}

func (f *field) capture(c *contender) {
	calls := f.length(c)
	graph := must(f.stream.Capture(func() error {
		return attempt(func() {
			for i := range calls {
				c.enqueue(i % c.copies)
			}
		}).error
	}))
	if c.graph != 0 {
		c.graph.Free()
	}
	c.graph, c.calls = graph, calls
}

// warm replays each graph once, which uploads it. A first estimate can be far too long, so a graph
// that proves too short, or that leaves out copies, is made again.
func (f *field) warm() {
	for again := true; again; {
		again = false
		for i, us := range f.rounds(f.affordable(1), nil) {
			c := f.contenders[i]
			c.us = min(c.us, us)
			if wanted := f.length(c); wanted > 2*c.calls || c.calls < c.copies && 10*wanted > 11*c.calls {
				f.capture(c)
				again = true
			}
		}
	}
}

// affordable returns how many of the wanted rounds fit before the deadline.
func (f *field) affordable(wanted int) int {
	if f.Deadline.IsZero() {
		return wanted
	}
	us := 1.0
	for _, c := range f.contenders {
		us += c.us * float64(c.calls)
	}
	return max(0, min(wanted, int(time.Until(f.Deadline).Seconds()*1e6/us)))
}

func (f *field) sample(reply *Reply) {
	if len(f.contenders) == 0 {
		return
	}
	f.warm()
	hopeful := slices.ContainsFunc(f.contenders, func(c *contender) bool { return f.CutoffUS == 0 || c.us < f.CutoffUS })
	var times []float64
	if hopeful {
		times = f.rounds(f.affordable(f.Rounds), reply)
	}
	for i, us := range times {
		c := f.contenders[i%len(f.contenders)]
		*c.samples = append(*c.samples, us)
	}
	for _, c := range f.contenders {
		if len(times) == 0 {
			*c.samples = []float64{c.us}
		}
	}
}

// rounds replays every contender in turn, n times, and returns the time of a call in each replay.
// Everything is queued at once, so the device does not wait for the host between replays.
func (f *field) rounds(n int, reply *Reply) []float64 {
	times := make([]float64, n*len(f.contenders))
	f.event(len(times))
	check(f.stream.Record(f.event(0)))
	for i := range times {
		check(f.stream.Replay(f.contenders[i%len(f.contenders)].graph))
		check(f.stream.Record(f.event(i + 1)))
	}
	if reply != nil && f.Recheck {
		reply.ClockShare = f.device.ClockShare()
	}
	check(f.stream.Wait())
	for i := range times {
		times[i] = must(f.event(i+1).Since(f.event(i))) / float64(f.contenders[i%len(f.contenders)].calls)
	}
	return times
}
