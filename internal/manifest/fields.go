package manifest

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// record is a mapping's values by key. A key that is not there gives an absent node.
type record = map[string]yamlnode.Node

// record reads a mapping whose keys are listed between spaces. Those that end in * are required.
func (l *loader) record(n yamlnode.Node, keys string) record {
	fields, err := n.Record(strings.Fields(strings.ReplaceAll(keys, "*", ""))...)
	l.keep(err)
	for _, key := range strings.Fields(keys) {
		name, required := strings.CutSuffix(key, "*")
		if required && fields[name].Absent() {
			l.fail(n, "%s is missing", name)
		}
	}
	return fields
}

// fields reads a mapping whose keys are the user's own, in their order.
func (l *loader) fields(n yamlnode.Node) []yamlnode.Field {
	fields, err := n.Fields()
	l.keep(err)
	return fields
}

// text reads a single value. An absent one is "".
func (l *loader) text(n yamlnode.Node) string {
	if n.Absent() {
		return ""
	}
	text, err := n.Text()
	l.keep(err)
	return text
}

// choice reads one of some words, in any case. The first is the default.
func (l *loader) choice(n yamlnode.Node, what string, choices ...string) string {
	text := strings.ToLower(l.text(n))
	if text == "" {
		return choices[0]
	}
	if !slices.Contains(choices, text) {
		l.fail(n, "%s cannot be %q; %s", what, text, input.Hint(text, choices))
	}
	return text
}

func asStrings[S ~string](list []S) []string {
	texts := make([]string, len(list))
	for i, s := range list {
		texts[i] = string(s)
	}
	return texts
}

func (l *loader) flag(n yamlnode.Node) bool {
	word := l.choice(n, "a flag", "false", "true", "no", "yes")
	return word == "true" || word == "yes"
}

// positive reads a whole number above zero, which may be written as arithmetic.
func (l *loader) positive(n yamlnode.Node, fallback int64) int64 {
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

// path reads a path, which starts at the folder of the file that holds it.
func (l *loader) path(n yamlnode.Node) string { return beside(n, l.text(n)) }

func beside(n yamlnode.Node, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(n.File), path)
}
