// Package worker is the side of tuna that owns a CUDA context: it makes a problem's test data, and
// verifies and times launch plans on it. It normally runs in a child process, because an illegal
// access kills a context for good and a hung kernel cannot be cancelled.
package worker

import (
	_ "embed"
	"time"

	"github.com/tuna-autotuner/tuna/internal/plan"
)

// ToolsSource is the CUDA of the worker's own kernels, which Open carries compiled.
//
//go:embed tools.cu
var ToolsSource string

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
	Tools   []byte
	Setup   *plan.Setup
	Data    map[string][]byte // replaces test data
	Watched bool              // by a sanitizer, which must see the true bounds: there are no guard bands
}

// Run verifies plans, then takes Rounds interleaved samples of each that passed.
type Run struct {
	Plans    []plan.Plan
	Rounds   int
	WindowUS float64   // the least length of a sample
	CutoffUS float64   // a plan slower than this gets one sample
	Deadline time.Time // no launch starts after it
	Recheck  bool      // verify again after timing

	Cublas, Floor, Hot bool

	Repeats int      // of the first plan, on two streams, which must agree to the bit
	Read    []string // buffers to return
}

// Fault says why a request was not carried out.
type Fault int

// The faults.
const (
	None     Fault = iota
	Failed         // the driver refused something, or the setup is unsound
	NotOpen        // the problem was never opened, or was dropped to make room
	Tainted        // a wrong answer came from overwritten test data; the problem is dropped
	NoMemory       // even with every other problem dropped
	Dead           // the context is lost
	Late           // the deadline passed
)

// Reply answers a request. Samples are in microseconds per call.
type Reply struct {
	Fault  Fault
	Detail string

	Readings      []plan.Reading
	Cublas, Floor []float64
	Hot           [][]float64
	CPU           []float64
	ClockShare    float64
	Bytes         float64
	Buffers       map[string][]byte
}
