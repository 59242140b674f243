package compile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// What every card since sm_70 allows.
const (
	maxBlockThreads = 1024
	maxBlockZ       = 64
	maxGridYZ       = 65535
	maxCluster      = 8 // more needs an attribute that not every card has
	hopper          = 90

	// An SM has four quarters. Each gives a lane of its warps 512 registers in all, in steps of 8.
	warpThreads      = 32
	quarters         = 4
	quarterRegisters = 512
	registerStep     = 8
)

// CheckLaunch returns a Rejection for a launch that the driver would refuse. It needs no GPU, so a
// dry run finds what a tune would.
func CheckLaunch(l plan.Launch, used Resources, gpu gpus.Spec) error {
	err := cmp.Or(checkArguments(l, used), checkBlock(l, used), checkGrid(l, gpu), checkTensorMaps(l, gpu))
	if err != nil {
		return &plan.Rejection{Failure: plan.FailRuntime, Detail: fmt.Sprintf("launch %s: %v", l.Name, err)}
	}
	if shared := int(l.Shared) + used.StaticShared; shared > gpu.MaxShared {
		detail := fmt.Sprintf("launch %s needs %d bytes of shared memory, and the card has %d", l.Name, shared, gpu.MaxShared)
		return &plan.Rejection{Failure: plan.FailRuntime, Detail: detail}
	}
	return nil
}

func checkArguments(l plan.Launch, used Resources) error {
	if len(l.Args) != len(used.ParamBytes) {
		return fmt.Errorf("the kernel takes %d arguments, not %d", len(used.ParamBytes), len(l.Args))
	}
	for i, a := range l.Args {
		if a.Size() == int64(used.ParamBytes[i]) {
			continue
		}
		advice := ""
		if a.Struct != nil {
			advice = "; list all its members, and give `align` for alignas, a vector type, or CUDA 13's tensor map (128)"
		}
		return fmt.Errorf("the kernel's argument %d has %d bytes, not %d%s", i+1, used.ParamBytes[i], a.Size(), advice)
	}
	return nil
}

func checkBlock(l plan.Launch, used Resources) error {
	// The sides come first, since their product could overflow.
	if slices.Min(l.Block[:]) < 1 || slices.Max(l.Block[:]) > 1<<20 {
		return fmt.Errorf("a block cannot be %v; the limit is 1 to %d threads", l.Block, maxBlockThreads)
	}
	threads := l.Block[0] * l.Block[1] * l.Block[2]
	warpsInQuarter := ceilDiv(ceilDiv(threads, warpThreads), quarters)
	registersAllowed := quarterRegisters / warpsInQuarter / registerStep * registerStep
	switch {
	case threads > maxBlockThreads:
		return fmt.Errorf("a block has %d threads, and the limit is %d", threads, maxBlockThreads)
	case l.Block[2] > maxBlockZ:
		return fmt.Errorf("a block is %d deep in z, and the limit is %d", l.Block[2], maxBlockZ)
	case used.MaxThreads > 0 && threads > used.MaxThreads:
		return fmt.Errorf("a block has %d threads, and the kernel's __launch_bounds__ allow %d", threads, used.MaxThreads)
	case int64(used.Registers) > registersAllowed:
		return fmt.Errorf("the kernel uses %d registers, and a block of %d threads can have %d each; __launch_bounds__ makes it fit",
			used.Registers, threads, registersAllowed)
	}
	return nil
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func checkGrid(l plan.Launch, gpu gpus.Spec) error {
	switch {
	case max(l.Grid[1], l.Grid[2]) > maxGridYZ:
		return fmt.Errorf("the grid is %v, and the limit in y and z is %d", l.Grid, maxGridYZ)
	case l.Overlap && gpu.Arch < hopper:
		return fmt.Errorf("overlap needs sm_%d or later", hopper)
	case l.Cluster <= 1:
		return nil
	case gpu.Arch < hopper:
		return fmt.Errorf("clusters need sm_%d or later", hopper)
	case l.Cluster > maxCluster:
		return fmt.Errorf("a cluster has %d blocks, and the limit is %d", l.Cluster, maxCluster)
	case l.Grid[0]%l.Cluster != 0:
		return fmt.Errorf("clusters of %d blocks do not divide the grid's %d in x", l.Cluster, l.Grid[0])
	}
	return nil
}

func checkTensorMaps(l plan.Launch, gpu gpus.Spec) error {
	for _, a := range l.Args {
		for _, m := range a.Members() {
			if m.Arg.Map == nil {
				continue
			}
			if err := checkTensorMap(m.Arg.Map, gpu); err != nil {
				return fmt.Errorf("the tensor map of %s: %w", m.Arg.Buffer, err)
			}
		}
	}
	return nil
}

// checkTensorMap has the rules of cuTensorMapEncodeTiled, whose own error names none of them.
func checkTensorMap(m *plan.TensorMap, gpu gpus.Spec) error {
	const unit, maxSize, maxStride, maxBox = 16, 1 << 32, 1<<40 - 1, 256
	strides := m.ByteStrides()
	boxRow := m.Box[len(m.Box)-1] * m.Type.Size()
	switch {
	case gpu.Arch < hopper:
		return fmt.Errorf("it needs sm_%d or later", hopper)
	case slices.Min(m.Shape) < 1 || slices.Max(m.Shape) > maxSize:
		return fmt.Errorf("its shape is %v, and each size must be 1 to 2^32", m.Shape)
	case slices.ContainsFunc(strides, func(stride int64) bool { return stride%unit != 0 || stride > maxStride }):
		return fmt.Errorf("its strides are %v bytes, and each must be a multiple of %d below 2^40", strides, unit)
	case slices.Min(m.Box) < 1 || slices.Max(m.Box) > maxBox:
		return fmt.Errorf("its box is %v, and each side must be 1 to %d", m.Box, maxBox)
	case !slices.Contains([]int64{0, 32, 64, 128}, m.Swizzle):
		return fmt.Errorf("its swizzle is %d, and must be 0, 32, 64 or 128", m.Swizzle)
	case boxRow%unit != 0:
		return fmt.Errorf("a row of its box has %d bytes, which is no multiple of %d", boxRow, unit)
	case m.Swizzle != 0 && boxRow > m.Swizzle:
		return fmt.Errorf("a row of its box has %d bytes, which is more than its swizzle of %d", boxRow, m.Swizzle)
	}
	return nil
}
