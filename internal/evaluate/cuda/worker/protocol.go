// Package worker is the side of tuna that owns a CUDA context: it makes a problem's test data, and
// verifies and times launch plans on it. It normally runs in a child process, because an illegal
// access kills a context for good and a hung kernel cannot be cancelled.
package worker

import (
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// Request does one thing to the problem that Key names: opens it, runs plans on it or, with
// neither, releases it.
type Request struct {
	Key  string
	Open *Open
	Run  *Run
}

// Open makes a problem's buffers and its right answer, which then stay on the device.
type Open struct {
	Device  int
	Method  evaluate.Method
	Tools   []byte // ToolsSource, compiled
	Setup   *plan.Setup
	Data    map[string][]byte // replaces test data
	Watched bool              // by a sanitizer, which must see the true bounds: there are no guard bands
}

// Run verifies plans, then takes Rounds interleaved samples of each that passed.
type Run struct {
	Plans     []plan.Plan
	Launches  int           // of each plan, in a row, that are checked
	CheckFor  time.Duration // if not zero, the check of a plan may end after this long
	PerLaunch time.Duration // what an earlier Result gave, if any; only the runner reads it

	Rounds   int
	WindowUS float64   // the least length of a sample
	CutoffUS float64   // a plan slower than this gets one sample
	Deadline time.Time // no launch starts after it; a run that it cuts short is Late
	Final    bool      // the times will be reported, so plans are verified again after them

	Cublas, Floor bool // baselines to sample in the same rounds
	Hot           bool // also time each plan with its weights in L2, and from the host

	TwoStreams int      // launches of each plan on each of two streams, which must all agree to the bit
	Read       []string // buffers to return
}

// Fault says why a request was not carried out.
type Fault int

// The faults.
const (
	None     Fault = iota
	Failed         // the driver refused something, or the setup is unsound
	NotOpen        // the problem was never opened, or was dropped to make room
	Tainted        // a plan damaged the test data; the problem is dropped
	NoMemory       // even with every other problem dropped
	Dead           // the context is lost
	Late           // the run could not be finished by the deadline
)

// Reply answers a request. Samples are in microseconds per call.
type Reply struct {
	Fault  Fault
	Detail string

	Results       []Result // one for each plan
	Cublas, Floor []float64
	ClockShare    float64
	Bytes         float64 // that one call moves
	Buffers       map[string][]byte
}

// Result is what a run showed of one plan.
type Result struct {
	Reading   plan.Reading
	Hot       []float64
	HostUS    float64       // the host's wait for a lone call
	PerLaunch time.Duration // that a launch and its checks took
}
