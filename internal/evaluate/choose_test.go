package evaluate

import (
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

var machine = []cuda.Device{
	{Index: 0, Name: "NVIDIA H100 80GB HBM3", UUID: "GPU-aa"},
	{Index: 1, Name: "NVIDIA H100 80GB HBM3", UUID: "GPU-bb"},
	{Index: 2, Name: "NVIDIA A100-SXM4-80GB", UUID: "GPU-cc"},
}

func firstIsBusy(d cuda.Device) bool { return d.Index == 0 }

func TestChoose(t *testing.T) {
	for query, want := range map[string][]int{
		"": {0}, "2": {2}, "ALL": {0, 1, 2}, "h100": {1}, "H100, h100": {1, 0}, "0,0": {0},
		"gpu-CC": {2}, "bb": {1}, "nvidia a100-sxm4-80gb": {2},
	} {
		chosen, err := choose(query, machine, firstIsBusy)
		var got []int
		for _, d := range chosen {
			got = append(got, d.Index)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q chose %v (%v), not %v", query, got, err, want)
		}
	}
}

func TestChoose_Absent(t *testing.T) {
	for query, mistake := range map[string]bool{"a10": false, "0,a6000": false, "7": true, "h1000": true} {
		_, err := choose(query, machine, firstIsBusy)
		if err == nil || !strings.Contains(err.Error(), "2: NVIDIA A100") || !strings.Contains(err.Error(), "--dry-run") {
			t.Errorf("%q gave %v", query, err)
		} else if input.IsMistake(err) != mistake {
			t.Errorf("%q: a mistake in the usage is %t, not %t", query, !mistake, mistake)
		}
	}
}
