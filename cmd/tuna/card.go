package main

import (
	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/shapes"
)

// openPool starts the compilers, with an NVRTC that suits the driver and every one of archs.
func (a *app) openPool(driver cuda.Version, archs ...int) (*compile.Pool, error) {
	nvrtc, err := cuda.FindNVRTC(driver, archs...)
	if err != nil {
		return nil, err
	}
	return compile.NewPool(nvrtc)
}

// loadShapes reads --shapes under --set, and says so if that is a built-in file.
func (a *app) loadShapes(c common) (*shapes.File, error) {
	file, err := shapes.Load(c.shapes, c.sets)
	if err == nil && file.Builtin {
		a.note("using the built-in shapes file %s", c.shapes)
	}
	return file, err
}
