package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
)

// driver is set once loadDriver has succeeded, which having a Device implies.
var driver *library

var loadDriver = sync.OnceValue(func() error {
	lib, err := open("libcuda.so.1")
	if err != nil {
		return errors.New("no NVIDIA driver is installed (libcuda.so.1 cannot be opened)")
	}
	driver = lib
	driver.describe = describeDriverError
	return driver.call("cuInit", 0)
})

func describeDriverError(code int) string {
	var text uintptr
	driver.invoke("cuGetErrorString", code, &text)
	if text == 0 {
		return fmt.Sprint("CUDA error ", code)
	}
	return fmt.Sprintf("%s (CUDA error %d)", textAt(text), code)
}

// Device is a card that CUDA_VISIBLE_DEVICES shows.
type Device struct {
	Index     int
	Name      string
	UUID      string // "GPU-..." or "MIG-...", as nvidia-smi -L has it
	Arch      int    // 90 for sm_90
	SMs       int
	MaxShared int // bytes that one block may ask for
	L2        int // bytes
	ClockKHz  int // the default SM clock
	PeakGBs   float64
	Driver    Version
}

const (
	gpuPrefix = "GPU-"
	migPrefix = "MIG-"
)

// HasUUID reports whether text is the device's UUID, in any case, with either prefix or none.
func (d Device) HasUUID(text string) bool {
	digits := func(uuid string) string {
		return strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(uuid), gpuPrefix), migPrefix)
	}
	return digits(text) == digits(d.UUID)
}

// Values of CUdevice_attribute.
const (
	attributeClockKHz    = 13
	attributeSMs         = 16
	attributeMemoryKHz   = 36
	attributeBusBits     = 37
	attributeL2Bytes     = 38
	attributeMajor       = 75
	attributeMinor       = 76
	attributeSharedOptIn = 97
)

// Devices lists the cards. It creates no context, so it does not make them busy.
func Devices() ([]Device, error) {
	if err := loadDriver(); err != nil {
		return nil, err
	}
	var count, version int32
	err := errors.Join(driver.call("cuDeviceGetCount", &count), driver.call("cuDriverGetVersion", &version))
	var devices []Device
	for index := range int(count) {
		device, deviceErr := readDevice(index, Version(version))
		devices = append(devices, device)
		err = errors.Join(err, deviceErr)
	}
	return devices, err
}

func readDevice(index int, version Version) (Device, error) {
	var name [256]byte
	var id [16]byte
	err := errors.Join(driver.call("cuDeviceGetName", &name, len(name), index), driver.call("cuDeviceGetUuid_v2", &id, index))
	attribute := func(which int) int {
		var value int32
		err = errors.Join(err, driver.call("cuDeviceGetAttribute", &value, which, index))
		return int(value)
	}
	// Memory makes two transfers in each cycle of its clock.
	kilobytesPerSecond := 2 * attribute(attributeMemoryKHz) * attribute(attributeBusBits) / 8
	digits := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	device := Device{
		Index:     index,
		Name:      untilNull(name[:]),
		UUID:      fullUUID(digits, untilNull(name[:])),
		Arch:      10*attribute(attributeMajor) + attribute(attributeMinor),
		SMs:       attribute(attributeSMs),
		MaxShared: attribute(attributeSharedOptIn),
		L2:        attribute(attributeL2Bytes),
		ClockKHz:  attribute(attributeClockKHz),
		PeakGBs:   float64(kilobytesPerSecond / 1e6),
		Driver:    version,
	}
	return device, err
}

// Attach makes the card's primary context current. A context belongs to an OS thread, so the
// calling goroutine is locked to its own, and must make every later call.
func (d Device) Attach() error {
	runtime.LockOSThread()
	var context uintptr
	if err := driver.call("cuDevicePrimaryCtxRetain", &context, d.Index); err != nil {
		return err
	}
	return driver.call("cuCtxSetCurrent", context)
}

// Synchronize waits for all work. An error means that the context is dead for good.
func Synchronize() error { return driver.call("cuCtxSynchronize") }
