package cuda

import "slices"

const (
	tensorMapBytes = 128
	mostDimensions = 5
)

// Values of CUtensorMapDataType, by an element's bytes. A copy only moves bits, so all are unsigned.
var unsignedTypes = map[int64]int{1: 0, 2: 1, 4: 2, 8: 4}

// The bytes that each value of CUtensorMapSwizzle stands for.
var swizzles = []int64{0, 32, 64, 128}

// TensorMap encodes a tiled map of an array, outermost dimension first. The innermost dimension is
// dense, so it has no stride. Elements outside the array read as zeros.
func TensorMap(p Pointer, elementBytes int64, shape, byteStrides, box []int64, swizzleBytes int64) ([]byte, error) {
	// The driver wants the innermost dimension first.
	var sizes, strides [mostDimensions]uint64
	var boxSizes, steps [mostDimensions]uint32
	for i := range shape {
		from := len(shape) - 1 - i
		sizes[i] = uint64(shape[from])
		boxSizes[i] = uint32(box[from])
		steps[i] = 1
		if from > 0 {
			strides[i] = uint64(byteStrides[from-1])
		}
	}
	var memory arena
	defer memory.free()
	encoded := memory.clone(make([]byte, tensorMapBytes))
	const noInterleave, promoteTo128Bytes, fillWithZeros = 0, 2, 0
	err := driver.call("cuTensorMapEncodeTiled", encoded, unsignedTypes[elementBytes], len(shape), p,
		&sizes, &strides, &boxSizes, &steps,
		noInterleave, slices.Index(swizzles, swizzleBytes), promoteTo128Bytes, fillWithZeros)
	return slices.Clone(encoded), err
}
