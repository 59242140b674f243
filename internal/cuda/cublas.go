package cuda

import (
	"errors"
	"path/filepath"
	"strings"
	"unsafe"
)

// Cublas is a handle on cuBLAS, which is only ever a yardstick.
type Cublas struct {
	lib    *library
	handle uintptr
}

// OpenCublas loads the first cuBLAS that works with this driver, and binds it to a stream.
func OpenCublas(s Stream) (*Cublas, error) {
	for _, path := range candidates("libcublas", "TUNA_CUBLAS") {
		_, _ = open(filepath.Join(filepath.Dir(path), strings.Replace(filepath.Base(path), "cublas", "cublasLt", 1)))
		lib, err := open(path)
		c := &Cublas{lib: lib}
		if err != nil || lib.call("cublasCreate_v2", uintptr(unsafe.Pointer(&c.handle))) != nil {
			continue
		}
		// With a workspace of its own, cuBLAS allocates nothing while a graph is captured.
		const workspaceBytes = 32 << 20
		workspace, err := Allocate(workspaceBytes)
		return c, errors.Join(err, lib.call("cublasSetStream_v2", c.handle, uintptr(s)),
			lib.call("cublasSetWorkspace_v2", c.handle, uintptr(workspace), workspaceBytes))
	}
	return nil, errors.New("cuBLAS is not installed")
}

// Gemm enqueues row-major C[m,n] = A[m,k] B[k,n] in "f16", "bf16" or "f32", with fp32 sums and
// without TF32. A transposed operand is stored the other way round.
func (c *Cublas) Gemm(element string, m, n, k int64, a, b, out Pointer, transposeA, transposeB bool) error {
	kind := map[string]uintptr{"f32": 0, "f16": 2, "bf16": 14}[element]
	opA, strideA, opB, strideB := uintptr(0), k, uintptr(0), n
	if transposeA {
		opA, strideA = 1, m
	}
	if transposeB {
		opB, strideB = 1, k
	}
	const computeFP32, defaultAlgorithm = 68, 0xFFFFFFFF
	one, zero := float32(1), float32(0)
	// cuBLAS is column-major, so it computes the transpose, with the operands swapped.
	return c.lib.call("cublasGemmEx", c.handle, opB, opA, uintptr(n), uintptr(m), uintptr(k), uintptr(unsafe.Pointer(&one)),
		uintptr(b), kind, uintptr(strideB), uintptr(a), kind, uintptr(strideA), uintptr(unsafe.Pointer(&zero)),
		uintptr(out), kind, uintptr(n), computeFP32, defaultAlgorithm)
}
