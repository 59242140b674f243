package cuda

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"
)

// drv is set once loadDriver has succeeded, which having a Device or a Context implies.
var drv *library

var loadDriver = sync.OnceValue(func() error {
	lib, err := open("libcuda.so.1")
	if err != nil {
		return errors.New("no NVIDIA driver is installed (libcuda.so.1 cannot be opened)")
	}
	lib.describe = func(code int) string {
		var text uintptr
		if lib.call("cuGetErrorString", uintptr(code), uintptr(unsafe.Pointer(&text))); text == 0 { //nolint:errcheck // text tells
			return fmt.Sprint("CUDA error ", code)
		}
		return fmt.Sprintf("%s (CUDA error %d)", textAt(text), code)
	}
	drv = lib
	return lib.call("cuInit", 0)
})

// Device is a card that CUDA_VISIBLE_DEVICES shows.
type Device struct {
	Index                    int
	Name, UUID               string
	Arch, SMs, MaxShared, L2 int
	PeakGBs                  float64
	Driver                   Version
}

// Devices lists the cards. It creates no context, so it does not make them busy.
func Devices() ([]Device, error) {
	if err := loadDriver(); err != nil {
		return nil, err
	}
	var count, version int32
	err := errors.Join(drv.call("cuDeviceGetCount", uintptr(unsafe.Pointer(&count))), drv.call("cuDriverGetVersion", uintptr(unsafe.Pointer(&version))))
	var devices []Device
	for i := range uintptr(count) {
		attribute := func(id uintptr) int {
			var v int32
			err = errors.Join(err, drv.call("cuDeviceGetAttribute", uintptr(unsafe.Pointer(&v)), id, i))
			return int(v)
		}
		var name [256]byte
		var id [16]byte
		err = errors.Join(err, drv.call("cuDeviceGetName", uintptr(unsafe.Pointer(&name)), uintptr(len(name)), i),
			drv.call("cuDeviceGetUuid_v2", uintptr(unsafe.Pointer(&id)), i))
		const sms, memoryKHz, busBits, l2Bytes, major, minor, sharedOptIn = 16, 36, 37, 38, 75, 76, 97
		devices = append(devices, Device{
			Index: int(i), Name: untilNull(name[:]), UUID: fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
			Arch: 10*attribute(major) + attribute(minor), SMs: attribute(sms), MaxShared: attribute(sharedOptIn), L2: attribute(l2Bytes),
			PeakGBs: float64(attribute(memoryKHz) * attribute(busBits) / 4 / 1e6), Driver: Version(version),
		})
	}
	return devices, err
}
