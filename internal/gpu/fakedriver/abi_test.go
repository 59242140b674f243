package fakedriver

import (
	"os/exec"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

func TestTheFakeFollowsNVIDIAsHeader(t *testing.T) {
	nvrtc, err := cuda.FindNVRTC(0)
	if err != nil || nvrtc.Includes == nil {
		t.Skip("needs the toolkit's cuda.h")
	}
	if output, err := exec.Command("cc", "-fsyntax-only", "-I"+nvrtc.Includes[0], "abi/check.c").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
