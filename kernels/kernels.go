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
)

//go:embed gemm moe mlp starter triton-starter
//go:embed vllm-moe/*.yaml vllm-moe/*.py sglang-moe/*.yaml sglang-moe/*.py engine-moe/*.yaml engine-moe/*.py
var embedded embed.FS

// Builtins lists the kernels that tuna ships.
func Builtins() []string { return []string{"gemm", "moe", "mlp", "vllm-moe", "sglang-moe"} }

// Load reads a built-in kernel by name, or a manifest or T1 file by path.
func Load(ref string) (*manifest.Kernel, error) {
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
