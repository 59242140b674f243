package gpus

import (
	"slices"
	"testing"
)

func TestFind(t *testing.T) {
	for query, want := range map[string]string{
		"A6000": "NVIDIA RTX A6000", "rtx a6000": "NVIDIA RTX A6000", "nvidia h100 80gb hbm3": "NVIDIA H100 80GB HBM3",
		"h100":      "NVIDIA H100 80GB HBM3",
		"H100_PCIe": "NVIDIA H100 PCIe", "a10": "NVIDIA A10", "v100": "Tesla V100-SXM2-32GB", "4090": "NVIDIA GeForce RTX 4090",
		"rtx": "", "nvidia": "", "a60": "", "": "",
	} {
		if got, ok := Find(query); got.Name != want || ok != (want != "") {
			t.Errorf("%q found %q, want %q", query, got.Name, want)
		}
	}
	for _, e := range Known {
		if got, _ := Find(e.Name); got != e.Spec || got.MaxShared == 0 {
			t.Errorf("%s found %+v", e.Name, got)
		}
	}
}

func TestSelectAmongCardsThatArePresent(t *testing.T) {
	present := []string{"NVIDIA A100 80GB PCIe", "NVIDIA H100 NVL", "NVIDIA L40S"}
	for query, want := range map[string][]string{"a100": present[:1], "h100": present[1:2], "a10": nil, "l4": nil} {
		if got := Select(query, present, func(name string) string { return name }); !slices.Equal(got, want) {
			t.Errorf("%q selected %q, want %q", query, got, want)
		}
	}
}
