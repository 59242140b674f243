// Package kernels holds the kernels that tuna ships, a folder each, and loads them or a user's own.
// A built-in kernel is a manifest like any other.
package kernels

import (
	"embed"
	"os"
	"path/filepath"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

//go:embed gemm moe mlp starter triton-starter
//go:embed vllm-moe/*.yaml vllm-moe/*.py sglang-moe/*.yaml sglang-moe/*.py engine-moe/*.yaml engine-moe/*.py
var embedded embed.FS

// Builtins lists the kernels that tuna ships.
func Builtins() []string { return []string{"gemm", "moe", "mlp", "vllm-moe", "sglang-moe"} }

// Load reads a built-in kernel by name, or a manifest or T1 file by path.
func Load(ref string) (*Kernel, error) {
	for _, name := range Builtins() {
		if strings.EqualFold(name, ref) {
			return manifest.LoadBuiltin(embedded, name)
		}
	}
	if _, err := os.Stat(ref); err != nil {
		return nil, input.Errorf("kernel %q is neither a file nor built in; %s", ref, input.Hint(filepath.Base(ref), Builtins()))
	}
	return manifest.Load(ref)
}

// IsManifest reports whether a parsed file describes a kernel and not shapes.
func IsManifest(root yamlnode.Node) bool { return manifest.IsManifest(root) }

type (
	// Kernel is a manifest with its sources. Its Bind method gives an Instance.
	Kernel = manifest.Kernel
	// Instance is one problem of a kernel on one kind of card. It gives the space of configs, and a plan for each.
	Instance = manifest.Instance

	// Program is a plan with the problem's sizes left open, as a bundle holds it.
	Program = manifest.Program
	// ProgramBuffer is one of a Program's buffers.
	ProgramBuffer = manifest.ProgramBuffer
	// ProgramLaunch is one of a Program's launches.
	ProgramLaunch = manifest.ProgramLaunch
	// ProgramArg is one of a ProgramLaunch's arguments.
	ProgramArg = manifest.ProgramArg
	// Condition is a named Tree that must be true.
	Condition = manifest.Condition
	// Tree is an expression of the dimensions and sms, in a form that JSON can hold.
	Tree = manifest.Tree
)
