package cuda

import "errors"

// Stream orders work on the device.
type Stream uintptr

// NewStream returns a stream that does not wait for any other.
func NewStream() (s Stream, err error) {
	const nonBlocking = 1
	err = driver.call("cuStreamCreate", &s, nonBlocking)
	return s, err
}

// Free releases a stream.
func (s Stream) Free() { _ = driver.call("cuStreamDestroy_v2", s) }

// Wait returns when the stream's work is done.
func (s Stream) Wait() error { return driver.call("cuStreamSynchronize", s) }

// Event is a timestamp on the device.
type Event uintptr

// NewEvent returns an event.
func NewEvent() (e Event, err error) {
	err = driver.call("cuEventCreate", &e, 0)
	return e, err
}

// Record stamps e when the stream reaches this point.
func (s Stream) Record(e Event) error { return driver.call("cuEventRecord", e, s) }

// Since returns the microseconds between two events that have both happened.
func (e Event) Since(start Event) (float64, error) {
	var ms float32
	err := driver.call("cuEventElapsedTime", &ms, start, e)
	return 1000 * float64(ms), err
}

// Graph is captured work, ready to replay.
type Graph uintptr

// Capture records what enqueue puts on the stream, without running it.
func (s Stream) Capture(enqueue func() error) (Graph, error) {
	const threadLocal = 1
	if err := driver.call("cuStreamBeginCapture_v2", s, threadLocal); err != nil {
		return 0, err
	}
	// The capture must end even if enqueue fails, or the stream would be of no more use.
	enqueueErr := enqueue()
	var recording uintptr
	if err := driver.call("cuStreamEndCapture", s, &recording); err != nil {
		return 0, errors.Join(enqueueErr, err)
	}
	defer func() { _ = driver.call("cuGraphDestroy", recording) }()
	if enqueueErr != nil {
		return 0, enqueueErr
	}
	var graph Graph
	err := driver.call("cuGraphInstantiateWithFlags", &graph, recording, 0)
	return graph, err
}

// Replay runs a graph.
func (s Stream) Replay(g Graph) error { return driver.call("cuGraphLaunch", g, s) }

// Free releases a graph. The zero Graph needs none.
func (g Graph) Free() {
	if g != 0 {
		_ = driver.call("cuGraphExecDestroy", g)
	}
}
