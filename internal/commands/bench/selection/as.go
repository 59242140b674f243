package selection

import (
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// generation groups architectures by the instructions that a kernel may count on. Before sm_80
// each is its own; then come all of sm_8x, and all from sm_90 on.
func generation(arch int) int {
	if arch < 80 {
		return arch
	}
	return min(arch/10*10, 90)
}

// CanRunAs returns nil if the card that is present can run all that is legal on another.
func CanRunAs(present, other gpus.Spec) error {
	needsHopper := other.Arch == 90 && present.Arch != 90 // sm_90a runs nowhere else
	switch {
	case other.MaxShared > present.MaxShared:
		return input.Errorf("%s cannot stand in for %s: a block there may use %d bytes of shared memory, and here only %d",
			present.Name, other.Name, other.MaxShared, present.MaxShared)
	case generation(other.Arch) > generation(present.Arch), needsHopper:
		return input.Errorf("%s cannot stand in for %s: sm_%d has instructions that sm_%d lacks",
			present.Name, other.Name, other.Arch, present.Arch)
	}
	return nil
}
