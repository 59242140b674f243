package cuda

import (
	"fmt"
	"strings"
	"testing"
)

func TestSuits_NamesTheOldestVersionThatDoes(t *testing.T) {
	for _, c := range []struct {
		version Version
		arch    int
		want    string
	}{
		{version: 12000, arch: 86, want: "<nil>"},
		{version: 12000, arch: 90, want: "NVRTC 12.0 is too old for sm_90, which needs 12.1 or later"},
		{version: 12010, arch: 90, want: "<nil>"},
		{version: 12060, arch: 120, want: "needs 12.8 or later"},
		{version: 12090, arch: 110, want: "needs 13.0 or later"},
		{version: 13000, arch: 70, want: "NVRTC 13.0 cannot compile for sm_70"},
	} {
		n := NVRTC{Version: c.version, archs: []int32{86, 90}}
		if got := fmt.Sprint(n.Suits(c.arch, 0)); !strings.Contains(got, c.want) {
			t.Errorf("NVRTC %v on sm_%d: %s", c.version, c.arch, got)
		}
	}
}

func TestInstallHint(t *testing.T) {
	for _, c := range []struct {
		archs []int
		want  string
	}{
		{want: "nvidia-cuda-nvrtc-cu12==12.9.*"},
		{archs: []int{70, 90, 121}, want: "Install NVRTC 12.9"},
		{archs: []int{90, 110}, want: "nvidia-cuda-nvrtc==13.0.*"},
		{archs: []int{70, 110}, want: "one at a time"},
		{archs: []int{130}, want: "newer than 13.0"},
	} {
		if got := installHint(c.archs); !strings.Contains(got, c.want) {
			t.Errorf("%v: %s", c.archs, got)
		}
	}
}
