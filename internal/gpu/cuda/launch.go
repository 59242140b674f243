package cuda

import (
	"encoding/binary"
	"fmt"
)

// Module is a loaded cubin.
type Module uintptr

// Load loads a cubin.
func Load(cubin []byte) (m Module, err error) {
	err = driver.call("cuModuleLoadData", &m, cubin)
	return m, err
}

// Free unloads a module.
func (m Module) Free() { _ = driver.call("cuModuleUnload", m) }

// Global returns the address and size of a __constant__ or __device__ variable.
func (m Module) Global(name string) (p Pointer, bytes int64, err error) {
	err = driver.call("cuModuleGetGlobal_v2", &p, &bytes, m, name)
	return p, bytes, err
}

// Function is a kernel.
type Function uintptr

// Function returns a kernel, allowed to use `shared` bytes of dynamic shared memory.
func (m Module) Function(symbol string, shared int64) (f Function, err error) {
	const maxDynamicShared = 8 // of CUfunction_attribute
	err = driver.call("cuModuleGetFunction", &f, m, symbol)
	if err == nil && shared > 0 {
		err = driver.call("cuFuncSetAttribute", f, maxDynamicShared, shared)
	}
	return f, err
}

// CheckArguments returns an error if args are not the number and sizes that f takes. Drivers
// before CUDA 12.4 cannot tell. Only a refused question shows that f takes no more, and a
// sanitizer reports each refusal, so `quietly` leaves that question out.
func (f Function) CheckArguments(args [][]byte, quietly bool) error {
	if !driver.has("cuFuncGetParamInfo") {
		return nil
	}
	for i, arg := range args {
		size, exists := f.parameterSize(i)
		if !exists {
			return fmt.Errorf("the kernel takes %d arguments, not %d", i, len(args))
		}
		if size != len(arg) {
			return fmt.Errorf("the kernel's argument %d has %d bytes, not %d", i+1, size, len(arg))
		}
	}
	if quietly {
		return nil
	}
	if _, more := f.parameterSize(len(args)); more {
		return fmt.Errorf("the kernel takes more than the %d arguments given", len(args))
	}
	return nil
}

func (f Function) parameterSize(index int) (size int, exists bool) {
	var offset int
	err := driver.call("cuFuncGetParamInfo", f, index, &offset, &size)
	return size, err == nil
}

// Geometry is a launch's shape. Clusters lie along x.
type Geometry struct {
	Grid, Block     [3]int64
	Cluster, Shared int64
	Overlap         bool // with the end of the launch before
}

// launchConfig is laid out as CUlaunchConfig.
type launchConfig struct {
	grid, block    [3]uint32
	shared         uint32
	stream         Stream
	attributes     uintptr
	attributeCount uint32
}

// launchAttribute is laid out as CUlaunchAttribute: an id, padding to 8 bytes, and a union of 64.
type launchAttribute [18]uint32

func (g Geometry) attributes() (list []launchAttribute) {
	const clusterDimension, programmaticStreamSerialization = 4, 6
	if g.Cluster > 1 {
		list = append(list, launchAttribute{clusterDimension, 0, uint32(g.Cluster), 1, 1})
	}
	if g.Overlap {
		list = append(list, launchAttribute{programmaticStreamSerialization, 0, 1})
	}
	return list
}

// Launch enqueues a kernel, with each argument as its bytes.
func (s Stream) Launch(f Function, g Geometry, args [][]byte) error {
	var memory arena
	defer memory.free()
	config := launchConfig{shared: uint32(g.Shared), stream: s}
	for axis := range 3 {
		config.grid[axis] = uint32(g.Grid[axis])
		config.block[axis] = uint32(g.Block[axis])
	}
	if attributes := g.attributes(); len(attributes) > 0 {
		encoded, _ := binary.Append(nil, binary.LittleEndian, attributes)
		config.attributes = word(memory.clone(encoded))
		config.attributeCount = uint32(len(attributes))
	}
	return driver.call("cuLaunchKernelEx", &config, f, memory.addresses(args), nil)
}
