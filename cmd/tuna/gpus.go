package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/internal/table"
)

func init() { commands = append(commands, gpusCommand) }

type gpusDevice struct {
	Index int    `json:"index"`
	UUID  string `json:"uuid"`
	gpus.Spec
	Busy bool `json:"busy"`
}

// gpusOutput has a driver and an NVRTC, or for each the reason why not.
type gpusOutput struct {
	Devices     []gpusDevice `json:"devices"`
	Driver      string       `json:"driver,omitempty"`
	CUDA        string       `json:"cuda,omitempty"`
	DriverError string       `json:"driver_error,omitempty"`
	NVRTC       string       `json:"nvrtc,omitempty"`
	NVRTCPath   string       `json:"nvrtc_path,omitempty"`
	NVRTCError  string       `json:"nvrtc_error,omitempty"`
	Known       []gpus.Entry `json:"known"`
}

func gpusCommand(a *app) *cobra.Command {
	var c common
	var check bool
	cmd := &cobra.Command{
		Use: "gpus", Short: "List the devices present, the known GPU names, and the driver and NVRTC found", Args: cobra.NoArgs,
		Example: "  tuna gpus\n  tuna gpus --check && tuna tune --shapes llama70b.yaml",
		RunE: func(*cobra.Command, []string) error {
			if check {
				_, err := rig.Choose("")
				return err
			} else if c.json {
				return a.printJSON(surveyGPUs())
			}
			return a.printGPUs(surveyGPUs())
		},
	}
	c.jsonFlag(cmd)
	cmd.Flags().BoolVar(&check, "check", false, "list nothing, and fail unless a GPU is present")
	return cmd
}

func surveyGPUs() gpusOutput {
	out := gpusOutput{Devices: []gpusDevice{}, Known: gpus.Known}
	devices, err := cuda.Devices()
	if err != nil {
		out.DriverError = err.Error()
	}
	var driver cuda.Version
	var archs []int
	for _, d := range devices {
		driver, archs = d.Driver, append(archs, d.Arch)
		out.Driver, out.CUDA = d.DriverRelease(), d.Driver.String()
		out.Devices = append(out.Devices, gpusDevice{d.Index, d.UUID, rig.Spec(d), d.Processes() > 0})
	}
	if nvrtc, err := cuda.FindNVRTC(driver, archs...); err != nil {
		out.NVRTCError = err.Error()
	} else {
		out.NVRTC, out.NVRTCPath = nvrtc.Version.String(), nvrtc.Path
	}
	return out
}

func (a *app) printGPUs(out gpusOutput) error {
	limits := func(first string, s gpus.Spec, rest ...string) []string {
		return append([]string{first, s.Name, fmt.Sprint("sm_", s.Arch), fmt.Sprint(s.SMs), fmt.Sprint(s.MaxShared >> 10), table.Figure("%.0f", s.PeakGBs)}, rest...)
	}
	if len(out.Devices) == 0 {
		fmt.Fprintln(a.stdout, "No GPU is present:", cmp.Or(out.DriverError, "the driver shows none"))
	} else {
		present := table.Table{{"index", "present", "arch", "SMs", "shared KiB", "GB/s", "UUID", "state"}}
		for _, d := range out.Devices {
			present.Add(limits(fmt.Sprint(d.Index), d.Spec, d.UUID, map[bool]string{false: "idle", true: "busy"}[d.Busy])...)
		}
		if err := present.Text(a.stdout); err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "\nDriver: %s\nCUDA: %s\n", out.Driver, out.CUDA)
	}
	fmt.Fprintf(a.stdout, "NVRTC: %s\n\n", cmp.Or(out.NVRTCError, out.NVRTC+" at "+out.NVRTCPath))
	known := table.Table{{"--gpu", "known", "arch", "SMs", "shared KiB", "GB/s"}}
	for _, e := range out.Known {
		known.Add(limits(e.Short, e.Spec)...)
	}
	return known.Text(a.stdout)
}
