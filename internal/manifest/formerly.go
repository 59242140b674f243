package manifest

import (
	"maps"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// readFormerly reads the value at which a config runs as it did before the kernel had the parameter.
func (l *loader) readFormerly(p rules.Parameter, n yamlnode.Node) {
	if n.Absent() {
		return
	}
	i := rules.Match(p.Values, rules.Scalar(l.text(n)))
	if i < 0 {
		l.fail(n, "formerly is not one of the values")
		return
	}
	l.kernel.formerly[p.Name] = p.Values[i]
}

// MayLack reports whether stored configs and recordings may be from before the kernel had a parameter.
func (k *Kernel) MayLack(parameter string) bool { return k.formerly[parameter] != nil }

// upgraded gives a stored config the parameters that it lacks for that reason.
func (in *Instance) upgraded(config rules.Values) rules.Values {
	for name, value := range in.Kernel.formerly {
		if config != nil && config[name] == nil {
			config = maps.Clone(config)
			config[name] = value
		}
	}
	return config
}
