package bundle

import (
	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
)

// version is that of the bundles that tuna writes. Version 1 had no structs, no strides in tensor maps, and no
// buffers of bool or FP8.
const version = 2

// newDescription records the compilers, and the driver that the newer of them needs.
func newDescription(pool *compile.Pool, families []*family) description {
	d := description{Version: version, NVRTC: pool.NVRTC.Version.String(), Families: families}
	newest := pool.NVRTC.Version
	if pool.NVCC != nil {
		d.NVCC = pool.NVCC.Version.String()
		newest = max(newest, pool.NVCC.Version)
	}
	d.MinDriver = newest / 1000 * 1000
	return d
}
