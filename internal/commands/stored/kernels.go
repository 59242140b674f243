package stored

import (
	"errors"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// Kernels loads the kernels that stored problems name, each once. Its zero value is ready for use.
type Kernels struct {
	byOrigin map[string]loadResult
}

type loadResult struct {
	kernel *manifest.Kernel
	err    error
}

// Load returns a problem's kernel as it is now.
func (k *Kernels) Load(p paramstore.Problem) (*manifest.Kernel, error) {
	if p.Origin == "" {
		return nil, errors.New("the store does not say where its manifest is")
	}
	result, known := k.byOrigin[p.Origin]
	if !known {
		result.kernel, result.err = kernels.Load(p.Origin)
		if k.byOrigin == nil {
			k.byOrigin = map[string]loadResult{}
		}
		k.byOrigin[p.Origin] = result
	}
	if result.err != nil {
		return nil, result.err
	}
	if result.kernel.Name != p.Key.Kernel {
		return nil, printable.Errorf("%s now holds the kernel %s", p.Origin, result.kernel.Name)
	}
	return result.kernel, nil
}
