package compile

import (
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// candidate is a launch that is legal, with several of its sizes at their limits.
type candidate struct {
	plan.Launch
	used Resources
	gpu  gpus.Spec
	m    *plan.TensorMap
}

func legalCandidate() *candidate {
	m := &plan.TensorMap{Type: "u16", Shape: []int64{3, 5, 72}, Box: []int64{1, 256, 64}, Swizzle: 128}
	inStruct := &plan.Struct{Size: 192, Members: []plan.Member{{Offset: 64, Arg: plan.Arg{Buffer: "x", Map: m}}}}
	return &candidate{
		Launch: plan.Launch{
			Grid: [3]int64{1 << 30, 65535, 65535}, Block: [3]int64{16, 1, 64}, Cluster: 8, Shared: 900,
			Args: []plan.Arg{{Buffer: "x"}, {Scalar: []byte{1}}, {Struct: inStruct}},
		},
		used: Resources{Registers: 64, StaticShared: 100, Signature: Signature{ParamBytes: []int{8, 1, 192}, MaxThreads: 1024}},
		gpu:  gpus.Spec{Arch: 90, MaxShared: 1000},
		m:    m,
	}
}

func TestCheckLaunch(t *testing.T) {
	if c := legalCandidate(); CheckLaunch(c.Launch, c.used, c.gpu) != nil {
		t.Fatal(CheckLaunch(c.Launch, c.used, c.gpu))
	}
	for want, spoil := range map[string]func(*candidate){
		"takes 3 arguments, not 2":       func(c *candidate) { c.Args = c.Args[:2] },
		"takes 3 arguments, not 4":       func(c *candidate) { c.Args = append(c.Args, plan.Arg{}) },
		"argument 2 has 1 bytes, not 4":  func(c *candidate) { c.Args[1].Scalar = make([]byte, 4) },
		"has 192 bytes, not 256; list":   func(c *candidate) { c.Args[2].Struct.Size = 256 },
		"1088 threads, and the limit is": func(c *candidate) { c.Block[0] = 17 },
		"a block cannot be [0 1 64]":     func(c *candidate) { c.Block[0] = 0 },
		"a block cannot be [1073741824":  func(c *candidate) { c.Block = [3]int64{1 << 30, 1 << 30, 16} },
		"65 deep in z":                   func(c *candidate) { c.Block = [3]int64{1, 1, 65} },
		"__launch_bounds__ allow 512":    func(c *candidate) { c.used.MaxThreads = 512 },
		"uses 65 registers":              func(c *candidate) { c.used.Registers = 65 },
		"288 threads can have 168":       func(c *candidate) { c.Block, c.used.Registers = [3]int64{288, 1, 1}, 169 },
		"limit in y and z is 65535":      func(c *candidate) { c.Grid[2]++ },
		"clusters need sm_90":            func(c *candidate) { c.gpu.Arch = 89 },
		"a cluster has 16 blocks":        func(c *candidate) { c.Cluster = 16 },
		"do not divide the grid":         func(c *candidate) { c.Cluster = 3 },
		"needs 1001 bytes of shared":     func(c *candidate) { c.Shared++ },
		"its shape is [0 5 72]":          func(c *candidate) { c.m.Shape[0] = 0 },
		"strides are [700 140] bytes":    func(c *candidate) { c.m.Shape[2] = 70 },
		"strides are [1024 200] bytes":   func(c *candidate) { c.m.Strides = []int64{1024, 200} },
		"its box is [1 257 64]":          func(c *candidate) { c.m.Box[1]++ },
		"its swizzle is 16":              func(c *candidate) { c.m.Swizzle = 16 },
		"box has 8 bytes":                func(c *candidate) { c.m.Box[2] = 4 },
		"more than its swizzle of 64":    func(c *candidate) { c.m.Swizzle = 64 },
	} {
		c := legalCandidate()
		spoil(c)
		reading, err := plan.AsReading(CheckLaunch(c.Launch, c.used, c.gpu))
		if err != nil || reading.Failure != plan.FailRuntime || !strings.Contains(reading.Detail, want) {
			t.Errorf("want %q, got %+v (%v)", want, reading, err)
		}
	}
}
