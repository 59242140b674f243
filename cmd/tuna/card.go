package main

import (
	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/cuda"
)

// openPool starts the compilers, with an NVRTC that suits the driver and every one of archs.
func (a *app) openPool(driver cuda.Version, archs ...int) (*compile.Pool, error) {
	nvrtc, err := cuda.FindNVRTC(driver, archs...)
	if err != nil {
		return nil, err
	}
	return compile.NewPool(nvrtc)
}
