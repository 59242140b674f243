package cuda

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"unsafe"
)

// Module is a loaded cubin.
type Module uintptr

// Load loads a cubin.
func Load(cubin []byte) (m Module, err error) {
	err = drv.call("cuModuleLoadData", uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(&cubin[0])))
	return m, err
}

// Free unloads a module.
func (m Module) Free() { _ = drv.call("cuModuleUnload", uintptr(m)) }

// Global returns the address and size of a __constant__ or __device__ variable.
func (m Module) Global(name string) (p Pointer, bytes int64, err error) {
	err = drv.call("cuModuleGetGlobal_v2", uintptr(unsafe.Pointer(&p)), uintptr(unsafe.Pointer(&bytes)), uintptr(m), uintptr(unsafe.Pointer(terminated(name))))
	return p, bytes, err
}

// Function is a kernel.
type Function uintptr

// Function returns a kernel, allowed to use `shared` bytes of dynamic shared memory.
func (m Module) Function(symbol string, shared int64) (f Function, err error) {
	const maxDynamicShared = 8
	err = drv.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&f)), uintptr(m), uintptr(unsafe.Pointer(terminated(symbol))))
	if err == nil && shared > 0 {
		err = drv.call("cuFuncSetAttribute", uintptr(f), maxDynamicShared, uintptr(shared))
	}
	return f, err
}

// CheckArguments returns an error if args are not the number and sizes that f takes. Drivers
// before CUDA 12.4 cannot tell. Only a refused question shows that f takes no more, and a
// sanitizer reports each refusal, so `quietly` leaves that question out.
func (f Function) CheckArguments(args [][]byte, quietly bool) error {
	if drv.symbol("cuFuncGetParamInfo") == nil {
		return nil
	}
	for i := 0; i < len(args) || i == len(args) && !quietly; i++ {
		var offset, size int
		exists := drv.call("cuFuncGetParamInfo", uintptr(f), uintptr(i), uintptr(unsafe.Pointer(&offset)), uintptr(unsafe.Pointer(&size))) == nil
		switch {
		case exists && i == len(args):
			return fmt.Errorf("the kernel takes more than the %d arguments given", i)
		case !exists && i < len(args):
			return fmt.Errorf("the kernel takes %d arguments, not %d", i, len(args))
		case exists && size != len(args[i]):
			return fmt.Errorf("the kernel's argument %d has %d bytes, not %d", i+1, size, len(args[i]))
		}
	}
	return nil
}

// Geometry is a launch's shape. Clusters lie along x.
type Geometry struct {
	Grid, Block     [3]int64
	Cluster, Shared int64
}

// Launch enqueues a kernel, with each argument as its bytes.
func (s Stream) Launch(f Function, g Geometry, args [][]byte) error {
	var held arena
	defer held.free()
	addresses := make([]uintptr, len(args)+1)
	for i, a := range args {
		addresses[i] = held.put(a)
	}
	config := struct { // CUlaunchConfig
		grid, block        [3]uint32
		shared             uint32
		stream, attributes uintptr
		count              uint32
	}{shared: uint32(g.Shared), stream: uintptr(s)}
	for i := range 3 {
		config.grid[i], config.block[i] = uint32(g.Grid[i]), uint32(g.Block[i])
	}
	if g.Cluster > 1 {
		const clusterDimension = 4
		attribute, _ := binary.Append(nil, binary.LittleEndian, [18]uint32{clusterDimension, 0, uint32(g.Cluster), 1, 1})
		config.attributes, config.count = held.put(attribute), 1
	}
	return drv.call("cuLaunchKernelEx", uintptr(unsafe.Pointer(&config)), uintptr(f), uintptr(unsafe.Pointer(&addresses[0])), 0)
}

// TensorMap encodes a tiled map of a dense row-major array, outermost dimension first. Elements
// outside the array read as zeros.
func TensorMap(p Pointer, elementBytes int64, shape, box []int64, swizzleBytes int64) ([]byte, error) {
	var sizes, strides [5]uint64
	var boxes [5]uint32
	steps, stride := [5]uint32{1, 1, 1, 1, 1}, uint64(elementBytes)
	for i := range shape {
		sizes[i], boxes[i] = uint64(shape[len(shape)-1-i]), uint32(box[len(box)-1-i])
		stride *= sizes[i]
		strides[i] = stride
	}
	unsigned := [...]uintptr{0, 1, 2, 4}[bits.TrailingZeros64(uint64(elementBytes))]
	const promoteTo128Bytes = 2
	var held arena
	defer held.free()
	err := drv.call("cuTensorMapEncodeTiled", held.put(make([]byte, 128)), unsigned, uintptr(len(shape)), uintptr(p),
		uintptr(unsafe.Pointer(&sizes)), uintptr(unsafe.Pointer(&strides)), uintptr(unsafe.Pointer(&boxes)), uintptr(unsafe.Pointer(&steps)),
		0, uintptr(slices.Index([]int64{0, 32, 64, 128}, swizzleBytes)), promoteTo128Bytes, 0)
	return held.last(128), err
}
