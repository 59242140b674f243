package kernels

import (
	"slices"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/input"
)

// checkNames refuses names that mean nothing, definitions that go round in a circle, and tunable
// parameters where all configs must agree.
func (l *loader) checkNames() {
	tunable := map[string]string{} // the parameter that a name depends on, or "" for none
	for _, p := range l.k.Rules.Parameters {
		if len(p.Values) > 1 {
			tunable[p.Name] = p.Name
		}
	}
	var follow func(f formula, e *expr.Expr, path []string) string
	follow = func(f formula, e *expr.Expr, path []string) (parameter string) {
		for _, name := range e.Names() {
			if _, done := tunable[name]; slices.Contains(path, name) {
				l.fail(f.at, "%s is defined in terms of itself", name)
			} else if definition := l.k.Rules.Let[name]; !done && definition != nil {
				tunable[name] = follow(f, definition, append(path, name))
			}
			parameter = max(parameter, tunable[name])
		}
		return parameter
	}
	for _, f := range l.formulas {
		for _, name := range f.Names() {
			if !slices.Contains(l.names, name) {
				l.fail(f.at, "unknown name %q; %s", name, input.Hint(name, l.names))
			}
		}
		follow(f, f.Expr, nil)
	}
	for _, f := range l.fixed {
		if f.Expr == nil {
			continue
		}
		if parameter := follow(f, f.Expr, nil); parameter != "" {
			l.fail(f.at, "all configs share this, so it cannot depend on the parameter %s; constraints, launches and workspaces can", parameter)
		}
	}
}
