package cuda

import (
	"errors"
	"runtime"
	"unsafe"
)

// Attach makes the card's primary context current. A context belongs to an OS thread, so the
// calling goroutine is locked to its own, and must make every later call.
func (d Device) Attach() error {
	runtime.LockOSThread()
	var context uintptr
	if err := drv.call("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&context)), uintptr(d.Index)); err != nil {
		return err
	}
	return drv.call("cuCtxSetCurrent", context)
}

// Synchronize waits for all work. An error means that the context is dead for good.
func Synchronize() error { return drv.call("cuCtxSynchronize") }

// IsOutOfMemory reports whether err is the driver's refusal to allocate.
func IsOutOfMemory(err error) bool {
	status := new(Error)
	return errors.As(err, &status) && status.Code == 2
}

// Pointer is an address on the device.
type Pointer uint64

// Allocate reserves device memory.
func Allocate(bytes int64) (p Pointer, err error) {
	err = drv.call("cuMemAlloc_v2", uintptr(unsafe.Pointer(&p)), uintptr(bytes))
	return p, err
}

// Free releases device memory. Like every release here it can fail only in a dead context, which
// the next call reports.
func (p Pointer) Free() { _ = drv.call("cuMemFree_v2", uintptr(p)) }

// FreeMemory returns the bytes that are not allocated.
func FreeMemory() int64 {
	var free, total int64
	_ = drv.call("cuMemGetInfo_v2", uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return free
}

// Stream orders work on the device.
type Stream uintptr

// NewStream returns a stream that does not wait for any other.
func NewStream() (s Stream, err error) {
	err = drv.call("cuStreamCreate", uintptr(unsafe.Pointer(&s)), 1)
	return s, err
}

// Free releases a stream.
func (s Stream) Free() { _ = drv.call("cuStreamDestroy_v2", uintptr(s)) }

// Wait returns when the stream's work is done.
func (s Stream) Wait() error { return drv.call("cuStreamSynchronize", uintptr(s)) }

// Set fills bytes with a value.
func (s Stream) Set(to Pointer, value byte, bytes int64) error {
	return drv.call("cuMemsetD8Async", uintptr(to), uintptr(value), uintptr(bytes), uintptr(s))
}

// Copy copies within the device.
func (s Stream) Copy(to, from Pointer, bytes int64) error {
	return drv.call("cuMemcpyDtoDAsync_v2", uintptr(to), uintptr(from), uintptr(bytes), uintptr(s))
}

// Upload copies to the device. The driver has taken its own copy of data by the time it returns.
func (s Stream) Upload(to Pointer, data []byte) error {
	return drv.call("cuMemcpyHtoDAsync_v2", uintptr(to), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), uintptr(s))
}

// Download waits for the stream, and copies from the device.
func (s Stream) Download(from Pointer, bytes int64) ([]byte, error) {
	if err := s.Wait(); err != nil {
		return nil, err
	}
	data := make([]byte, bytes)
	return data, drv.call("cuMemcpyDtoH_v2", uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(from), uintptr(bytes))
}

// Event is a timestamp on the device.
type Event uintptr

// NewEvent returns an event.
func NewEvent() (e Event, err error) {
	err = drv.call("cuEventCreate", uintptr(unsafe.Pointer(&e)), 0)
	return e, err
}

// Record stamps e when the stream reaches this point.
func (s Stream) Record(e Event) error { return drv.call("cuEventRecord", uintptr(e), uintptr(s)) }

// Since returns the microseconds between two events that have both happened.
func (e Event) Since(start Event) (float64, error) {
	var ms float32
	err := drv.call("cuEventElapsedTime", uintptr(unsafe.Pointer(&ms)), uintptr(start), uintptr(e))
	return 1000 * float64(ms), err
}

// Graph is captured work, ready to replay.
type Graph uintptr

// Capture records what enqueue puts on the stream, without running it.
func (s Stream) Capture(enqueue func() error) (g Graph, err error) {
	const threadLocal = 1
	if err := drv.call("cuStreamBeginCapture_v2", uintptr(s), threadLocal); err != nil {
		return 0, err
	}
	var recorded uintptr
	failure := enqueue()
	if err = drv.call("cuStreamEndCapture", uintptr(s), uintptr(unsafe.Pointer(&recorded))); err == nil {
		defer func() { _ = drv.call("cuGraphDestroy", recorded) }()
	}
	if failure != nil || err != nil {
		return 0, errors.Join(failure, err)
	}
	err = drv.call("cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&g)), recorded, 0)
	return g, err
}

// Replay runs a graph.
func (s Stream) Replay(g Graph) error { return drv.call("cuGraphLaunch", uintptr(g), uintptr(s)) }

// Free releases a graph.
func (g Graph) Free() { _ = drv.call("cuGraphExecDestroy", uintptr(g)) }
