package manifest

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// laterParameters are those that built-in kernels have gained since the first release, each with the
// value at which a config runs as it did then.
var laterParameters = rules.Values{"multicast": int64(1), "short_m": int64(0)}

// IsLaterParameter reports whether a built-in kernel's configs and recordings of the first release lack a parameter.
func IsLaterParameter(name string) bool { return laterParameters[name] != nil }

// upgraded returns a config of the first release with the parameters that it lacks, and any other as it is.
func (in *Instance) upgraded(config rules.Values) rules.Values {
	if config == nil || filepath.IsAbs(in.Kernel.Origin) {
		return config
	}
	for name, value := range laterParameters {
		isNamed := func(p rules.Parameter) bool { return p.Name == name }
		if config[name] == nil && slices.ContainsFunc(in.Kernel.Rules.Parameters, isNamed) {
			config = maps.Clone(config)
			config[name] = value
		}
	}
	return config
}
