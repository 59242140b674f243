package cuda

// Pointer is an address on the device.
type Pointer uint64

// Allocate reserves device memory.
func Allocate(bytes int64) (p Pointer, err error) {
	err = driver.call("cuMemAlloc_v2", &p, bytes)
	return p, err
}

// Free releases device memory. Like every release here it can fail only in a dead context, which
// the next call reports.
func (p Pointer) Free() { _ = driver.call("cuMemFree_v2", p) }

// FreeMemory returns the bytes that are not allocated.
func FreeMemory() int64 {
	var free, total int64
	_ = driver.call("cuMemGetInfo_v2", &free, &total)
	return free
}

// IsOutOfMemory reports whether err is the driver's refusal to allocate.
func IsOutOfMemory(err error) bool {
	const outOfMemory = 2
	return hasCode(err, outOfMemory)
}

// Set fills bytes with a value.
func (s Stream) Set(to Pointer, value byte, bytes int64) error {
	return driver.call("cuMemsetD8Async", to, value, bytes, s)
}

// Copy copies within the device.
func (s Stream) Copy(to, from Pointer, bytes int64) error {
	return driver.call("cuMemcpyDtoDAsync_v2", to, from, bytes, s)
}

// Upload copies to the device. The driver has taken its own copy of data by the time it returns.
func (s Stream) Upload(to Pointer, data []byte) error {
	return driver.call("cuMemcpyHtoDAsync_v2", to, data, len(data), s)
}

// Download waits for the stream, and copies from the device.
func (s Stream) Download(from Pointer, bytes int64) ([]byte, error) {
	if err := s.Wait(); err != nil {
		return nil, err
	}
	data := make([]byte, bytes)
	return data, driver.call("cuMemcpyDtoH_v2", data, from, bytes)
}
