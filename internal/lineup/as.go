package lineup

import (
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
)

// generation groups architectures by the instructions that a kernel may count on.
func generation(arch int) int {
	if arch < 80 {
		return arch
	}
	return min(arch/10*10, 90)
}

// CanStandIn returns nil if the card that is present can run all that is legal on another.
func CanStandIn(present, other gpus.Spec) error {
	switch {
	case other.MaxShared > present.MaxShared:
		return input.Errorf("%s cannot stand in for %s: a block there may use %d bytes of shared memory, and here only %d",
			present.Name, other.Name, other.MaxShared, present.MaxShared)
	case generation(other.Arch) > generation(present.Arch), other.Arch == 90 && present.Arch != 90: // sm_90a runs nowhere else
		return input.Errorf("%s cannot stand in for %s: sm_%d has instructions that sm_%d lacks", present.Name, other.Name, other.Arch, present.Arch)
	}
	return nil
}
