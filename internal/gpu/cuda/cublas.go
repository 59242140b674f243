package cuda

import (
	"errors"
	"path/filepath"
	"strings"
)

// Cublas is a handle on cuBLAS, which is only ever a baseline.
type Cublas struct {
	lib    *library
	handle uintptr
}

// OpenCublas loads the first cuBLAS that works with this driver, and binds it to a stream.
func OpenCublas(s Stream) (*Cublas, error) {
	for _, path := range candidates("libcublas", "TUNA_CUBLAS") {
		if c, err := createCublas(path); err == nil {
			return c, c.bind(s)
		}
	}
	return nil, errors.New("cuBLAS is not installed")
}

func createCublas(path string) (*Cublas, error) {
	// cuBLAS needs cuBLASLt, which the loader may not find by itself but uses if it is already open.
	folder, file := filepath.Split(path)
	_, _ = open(folder + strings.Replace(file, "cublas", "cublasLt", 1))
	lib, err := open(path)
	if err != nil {
		return nil, err
	}
	c := &Cublas{lib: lib}
	return c, lib.call("cublasCreate_v2", &c.handle)
}

func (c *Cublas) bind(s Stream) error {
	// With a workspace of its own, cuBLAS allocates nothing while a graph is captured.
	const workspaceBytes = 32 << 20
	workspace, err := Allocate(workspaceBytes)
	if err != nil {
		return err
	}
	if err := c.lib.call("cublasSetStream_v2", c.handle, s); err != nil {
		return err
	}
	return c.lib.call("cublasSetWorkspace_v2", c.handle, workspace, workspaceBytes)
}

// Values of cudaDataType, cublasComputeType_t and cublasGemmAlgo_t.
var dataTypes = map[string]int{"f32": 0, "f16": 2, "bf16": 14}

const (
	computeFP32      = 68
	defaultAlgorithm = -1
)

// operand returns the cublasOperation_t and the leading dimension of a row-major matrix.
func operand(rows, columns int64, transposed bool) (operation int, stride int64) {
	if transposed {
		return 1, rows
	}
	return 0, columns
}

// Gemm enqueues row-major C[m,n] = A[m,k] B[k,n] in "f16", "bf16" or "f32", with fp32 sums and
// without TF32. A transposed operand is stored the other way round.
func (c *Cublas) Gemm(element string, m, n, k int64, a, b, out Pointer, transposeA, transposeB bool) error {
	dataType := dataTypes[element]
	operationA, strideA := operand(m, k, transposeA)
	operationB, strideB := operand(k, n, transposeB)
	alpha := float32(1)
	beta := float32(0)
	// cuBLAS is column-major, so it computes the transpose, with the operands swapped.
	return c.lib.call("cublasGemmEx", c.handle, operationB, operationA, n, m, k,
		&alpha, b, dataType, strideB, a, dataType, strideA,
		&beta, out, dataType, n,
		computeFP32, defaultAlgorithm)
}
