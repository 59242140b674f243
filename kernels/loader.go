package kernels

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

// loader reads one kernel. It keeps the first error and goes on with harmless values, so that the
// readers of each section need not check every field.
type loader struct {
	k        *Kernel
	read     func(path string, limit int64) ([]byte, error)
	root     string   // the manifest's folder
	includes []string // more folders to search for headers
	sources  map[string]*plan.Source
	names    []string  // all that expressions can refer to
	formulas []formula // to be checked against names at the end
	fixed    []formula // those that must be the same for every config
	err      error
}

func (l *loader) load(file string) (*Kernel, error) {
	l.root, l.names = filepath.Dir(file), slices.Clone(rules.GPUNames)
	root := l.parse(file, yamlnode.Node{})
	if top, _ := root.Record(); !top["shapes"].Absent() {
		l.fail(root, "this is a shapes file; a kernel's manifest is needed here")
	} else if top["ConfigurationSpace"].Absent() {
		l.manifest(root)
	} else {
		l.t1(root)
	}
	l.checkNames()
	if l.err != nil {
		return nil, l.err
	}
	l.k.Hash = l.k.hash()
	return l.k, nil
}

func (l *loader) parse(file string, namedAt yamlnode.Node) yamlnode.Node {
	text, err := l.read(file, yamlnode.MaxBytes)
	if err != nil && !namedAt.Absent() {
		l.fail(namedAt, "%w", err)
	}
	l.keep(err)
	root, err := yamlnode.Parse(file, text)
	l.keep(err)
	return root
}

func (l *loader) keep(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *loader) fail(at yamlnode.Node, format string, args ...any) {
	l.keep(at.Errorf(format, args...))
}

// record reads a mapping whose keys are listed between spaces. Those that end in * are required.
func (l *loader) record(n yamlnode.Node, keys string) map[string]yamlnode.Node {
	record, err := n.Record(strings.Fields(strings.ReplaceAll(keys, "*", ""))...)
	l.keep(err)
	for _, key := range strings.Fields(keys) {
		if name, required := strings.CutSuffix(key, "*"); required && record[name].Absent() {
			l.fail(n, "%s is missing", name)
		}
	}
	return record
}

func (l *loader) text(n yamlnode.Node) string {
	if n.Absent() {
		return ""
	}
	text, err := n.Text()
	l.keep(err)
	return text
}

func (l *loader) choice(n yamlnode.Node, what string, choices ...string) string {
	text := strings.ToLower(l.text(n))
	if text == "" {
		return choices[0]
	} else if !slices.Contains(choices, text) {
		l.fail(n, "%s cannot be %q; %s", what, text, input.Hint(text, choices))
	}
	return text
}

func (l *loader) flag(n yamlnode.Node) bool {
	return slices.Contains([]string{"true", "yes"}, l.choice(n, "a flag", "false", "true", "no", "yes"))
}

func (l *loader) integer(n yamlnode.Node, fallback int64) int64 {
	if n.Absent() {
		return fallback
	}
	i, err := new(expr.Scope).Int(l.expression(n))
	if err != nil || i < 1 {
		l.fail(n, "expected a positive whole number")
		return fallback
	}
	return i
}

func (l *loader) expression(n yamlnode.Node) *expr.Expr {
	if n.IsList() {
		var items []*expr.Expr
		for _, item := range n.Phrases() {
			items = append(items, l.expression(item))
		}
		return expr.List(items...)
	}
	e, err := expr.Parse(l.text(n))
	if syntax := new(expr.SyntaxError); errors.As(err, &syntax) {
		l.keep(input.Errorf("%s: %s", n.Where(syntax.Column-1), syntax.Reason))
		return expr.Const(false)
	}
	return e
}

func (l *loader) formula(n yamlnode.Node) formula {
	if n.Absent() {
		return formula{}
	}
	f := formula{l.expression(n), n}
	l.formulas = append(l.formulas, f)
	return f
}

// fixedFormula reads a formula that all configs share.
func (l *loader) fixedFormula(n yamlnode.Node) formula {
	f := l.formula(n)
	l.fixed = append(l.fixed, f)
	return f
}

// word reads one of words as itself, and anything else as an expression.
func (l *loader) word(n yamlnode.Node, words []any) formula {
	if !n.Absent() && !n.IsList() {
		typed := rules.Scalar(l.text(n))
		// A word in another case gives way to a name that is spelt exactly so.
		if i := rules.Match(words, typed); i >= 0 && (words[i] == typed || !slices.Contains(l.names, l.text(n))) {
			return formula{expr.Const(words[i]), n}
		}
	}
	return l.formula(n)
}

// values reads a list of literals, or an expression that gives one.
func (l *loader) values(n yamlnode.Node) []any {
	var list []any
	if n.IsList() {
		for _, item := range n.Phrases() {
			list = append(list, l.literals(item)...)
		}
	} else if v, err := new(expr.Scope).Eval(l.expression(n)); err != nil {
		l.fail(n, "%w", err)
	} else if list, _ = v.([]any); list == nil {
		list = []any{v}
	}
	seen := map[string]bool{}
	list = slices.DeleteFunc(list, func(v any) bool {
		if _, nested := v.([]any); nested {
			l.fail(n, "a value must be a number, a boolean or a string")
		}
		again := seen[rules.Spell(v)]
		seen[rules.Spell(v)] = true
		return again
	})
	if len(list) == 0 {
		l.fail(n, "there are no values")
		return []any{false}
	}
	return list
}

// literals reads one item of a list of values. Arithmetic and comprehensions are worked out, and
// other text, such as the name of a C++ type, stays as it is.
func (l *loader) literals(n yamlnode.Node) []any {
	literal := rules.Scalar(l.text(n))
	if n.Absent() {
		l.fail(n, "a value is missing")
	}
	if text, ok := literal.(string); ok {
		e, err := expr.Parse("[" + text + "]")
		if err != nil || len(e.Names()) > 0 {
			return []any{text}
		}
		v, err := new(expr.Scope).Eval(e)
		if err != nil {
			l.fail(n, "%w", err)
		}
		list, _ := v.([]any)
		return list
	}
	return []any{literal}
}

func (l *loader) declare(name string, at yamlnode.Node) {
	if !expr.IsName(name) {
		l.fail(at, "%q cannot be a name: use letters, digits and underscores", name)
	} else if slices.Contains(l.names, name) {
		l.fail(at, "the name %s is already in use", name)
	}
	l.names = append(l.names, name)
}

// beside resolves a path that n holds against the file that holds it.
func (l *loader) beside(n yamlnode.Node) string {
	if filepath.IsAbs(l.text(n)) {
		return l.text(n)
	}
	return filepath.Join(filepath.Dir(n.File), l.text(n))
}
