package manifest

import (
	"slices"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// declare lets expressions refer to a name.
func (l *loader) declare(name string, at yamlnode.Node) {
	if !expr.IsName(name) {
		l.fail(at, "%q cannot be a name: use letters, digits and underscores", name)
	}
	if slices.Contains(l.names, name) {
		l.fail(at, "the name %s is already in use", name)
	}
	l.names = append(l.names, name)
}

// checkNames refuses names that mean nothing, definitions that go round in a circle, and tunable
// parameters where all configs must agree.
func (l *loader) checkNames() {
	dependencies := newDependencies(l)
	for _, f := range l.formulas {
		for _, name := range f.Names() {
			if !slices.Contains(l.names, name) {
				l.fail(f.at, "unknown name %q; %s", name, input.Hint(name, l.names))
			}
		}
		dependencies.parameterOf(f, nil)
	}
	for _, f := range l.fixed {
		if f.absent() {
			continue
		}
		if name := dependencies.parameterOf(f, nil); name != "" {
			l.fail(f.at, "all configs share this, so it cannot depend on the parameter %s; constraints, launches and workspaces can", name)
		}
	}
}

// dependencies follows names through the definitions under `let`.
type dependencies struct {
	loader *loader
	known  map[string]string // a parameter that a name depends on, or "" for none
}

func newDependencies(l *loader) dependencies {
	known := map[string]string{}
	for _, p := range l.kernel.Rules.Parameters {
		if len(p.Values) > 1 { // one with a single value is the same for every config
			known[p.Name] = p.Name
		}
	}
	return dependencies{loader: l, known: known}
}

// parameterOf returns a parameter that f depends on, or "". It reports a definition that leads back
// to one of those that are being followed.
func (d dependencies) parameterOf(f formula, following []string) string {
	parameter := ""
	for _, name := range f.Names() {
		definition := d.loader.kernel.Rules.Let[name]
		_, done := d.known[name]
		if slices.Contains(following, name) {
			d.loader.fail(f.at, "%s is defined in terms of itself", name)
		} else if definition != nil && !done {
			d.known[name] = d.parameterOf(formula{Expr: definition, at: f.at}, append(following, name))
		}
		parameter = max(parameter, d.known[name])
	}
	return parameter
}
