package bundle

import (
	"slices"

	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// Version 2 adds structs, the strides of tensor maps, and buffers of bool and FP8. A reader of
// version 1 would take a struct for a null pointer and ignore strides, so it must refuse those. A
// bundle with none of them is still version 1, which every deployed reader takes.
const (
	version        = 1
	versionStructs = 2
)

func versionFor(families []*family) int {
	for _, f := range families {
		for _, p := range slices.Concat(f.Packings, f.Programs) {
			if slices.ContainsFunc(p.Buffers, hasNewType) || slices.ContainsFunc(p.Launches, hasNewArgument) {
				return versionStructs
			}
		}
	}
	return version
}

func hasNewType(b manifest.ProgramBuffer) bool { return isNewType(b.Type) }

func isNewType(t plan.Type) bool { return t == plan.Bool || t.IsFP8() }

func hasNewArgument(l manifest.ProgramLaunch) bool {
	return slices.ContainsFunc(l.Args, func(a manifest.ProgramArg) bool {
		return a.Members != nil || a.Strides != nil || isNewType(a.Type)
	})
}

// newDescription records the compilers, and the driver that the newer of them needs.
func newDescription(pool *compile.Pool, families []*family) description {
	d := description{Version: versionFor(families), NVRTC: pool.NVRTC.Version.String(), Families: families}
	newest := pool.NVRTC.Version
	if pool.NVCC != nil {
		d.NVCC = pool.NVCC.Version.String()
		newest = max(newest, pool.NVCC.Version)
	}
	d.MinDriver = newest / 1000 * 1000
	return d
}
