package tuning

import (
	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
)

// Machine is what there is to tune with. It has a driver and an NVRTC, or for each the reason why not.
type Machine struct {
	Devices     []Device     `json:"devices"`
	Driver      string       `json:"driver,omitempty"`
	CUDA        string       `json:"cuda,omitempty"`
	DriverError string       `json:"driver_error,omitempty"`
	NVRTC       string       `json:"nvrtc,omitempty"`
	NVRTCPath   string       `json:"nvrtc_path,omitempty"`
	NVRTCError  string       `json:"nvrtc_error,omitempty"`
	Known       []gpus.Entry `json:"known"` // the cards that a dry run can compile for
}

// Device is a card that is present.
type Device struct {
	Index    int    `json:"index"`               // CUDA's, which --gpu takes
	SMIIndex *int   `json:"smi_index,omitempty"` // nvidia-smi's, if NVML tells it
	UUID     string `json:"uuid"`
	gpus.Spec
	Busy        bool   `json:"busy"`
	BusyWith    string `json:"busy_with,omitempty"`
	LoadUnknown bool   `json:"load_unknown,omitempty"`
}

func newDevice(d cuda.Device) Device {
	load := evaluate.NewCard(d).Load()
	device := Device{Index: d.Index, UUID: d.UUID, Spec: evaluate.Spec(d), Busy: load.Busy, LoadUnknown: load.Unknown}
	if load.Busy {
		device.BusyWith = load.String()
	}
	if index, known := d.SMIIndex(); known {
		device.SMIIndex = &index
	}
	return device
}

// Survey looks for cards, and for an NVRTC that suits them all.
func Survey() Machine {
	m := Machine{Devices: []Device{}, Known: gpus.Known}
	devices, err := cuda.Devices()
	if err != nil {
		m.DriverError = err.Error()
	}
	var archs []int
	for _, d := range devices {
		archs = append(archs, d.Arch)
		m.Devices = append(m.Devices, newDevice(d))
	}
	var driver cuda.Version
	if len(devices) > 0 {
		driver = devices[0].Driver
		m.Driver = devices[0].DriverRelease()
		m.CUDA = driver.String()
	}

	nvrtc, err := cuda.FindNVRTC(driver, archs...)
	if err != nil {
		m.NVRTCError = err.Error()
		return m
	}
	m.NVRTC = nvrtc.Version.String()
	m.NVRTCPath = nvrtc.Path
	return m
}
