package stored

import (
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Lookup is Map.Find for a kernel's name as it was typed, which may be empty if the map has only one.
// It also knows the built-in kernels as they are now, and marks an entry from other source as stale.
func Lookup(m *parammap.Map, gpu parammap.GPU, typedKernel string, problem parammap.Values) (*parammap.Result, error) {
	name, err := kernelName(m, typedKernel)
	if err != nil {
		return nil, err
	}
	result, err := m.Find(gpu, name, problem)
	if err != nil {
		return nil, err
	}
	if result.Entry != nil && !result.Replayed && m.Kernels[name].Builtin {
		kernel, err := kernels.Load(name)
		if err == nil && !kernel.HasHash(result.Entry.Source) {
			result.Stale = true
		}
	}
	return result, nil
}

// kernelName returns the map's spelling of a name. One that the map lacks is left for Find to refuse.
func kernelName(m *parammap.Map, typed string) (string, error) {
	names := m.KernelNames()
	switch {
	case typed == "" && len(names) == 1:
		return names[0], nil
	case typed == "":
		return "", input.Errorf("say which --kernel: %s", input.Hint("", names))
	case slices.Contains(names, typed):
		return typed, nil
	}
	for _, name := range names {
		if strings.EqualFold(name, typed) {
			return name, nil
		}
	}
	return typed, nil
}
