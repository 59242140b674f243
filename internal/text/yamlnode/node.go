// Package yamlnode walks a YAML or JSON file with anchors and merge keys resolved, so that every
// error can name the file, line and column.
package yamlnode

import (
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Node is a place in a file. The zero Node is an absent value.
type Node struct {
	File string
	y    *yaml.Node
}

func (n Node) child(y *yaml.Node) Node {
	if y.Alias != nil {
		y = y.Alias
	}
	return Node{File: n.File, y: y}
}

// Absent reports whether the value is missing or null.
func (n Node) Absent() bool { return n.y == nil || n.y.Tag == "!!null" }

// IsList reports whether the value is a sequence.
func (n Node) IsList() bool { return n.y != nil && n.y.Kind == yaml.SequenceNode }

// IsMap reports whether the value is a mapping.
func (n Node) IsMap() bool { return n.y != nil && n.y.Kind == yaml.MappingNode }

// Where returns file:line:column for the character `offset` places into the value.
func (n Node) Where(offset int) string {
	if n.y == nil {
		return n.File
	}
	isBlock := n.y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
	isQuoted := n.y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	if offset > 0 && isBlock { // its lines have been joined, so the column is lost
		return fmt.Sprintf("%s:%d:%d: at character %d", n.File, n.y.Line, n.y.Column, offset+1)
	}
	if offset > 0 && isQuoted {
		offset++
	}
	return fmt.Sprintf("%s:%d:%d", n.File, n.y.Line, n.y.Column+offset)
}

// Errorf returns the user's mistake at this place.
func (n Node) Errorf(format string, args ...any) error {
	return input.Errorf("%s: %w", n.Where(0), printable.Errorf(format, args...))
}

// Text returns a single value as written.
func (n Node) Text() (string, error) {
	if n.Absent() {
		return "", n.Errorf("a value is missing")
	}
	if n.y.Kind != yaml.ScalarNode {
		return "", n.Errorf("expected a single value, not a list or mapping")
	}
	return strings.TrimSpace(n.y.Value), nil
}

// Items returns a list's elements. Anything else that is present is a list of one.
func (n Node) Items() []Node {
	if n.Absent() {
		return nil
	}
	if !n.IsList() {
		return []Node{n}
	}
	items := make([]Node, len(n.y.Content))
	for i, y := range n.y.Content {
		items[i] = n.child(y)
	}
	return items
}

// Phrases is Items for a list of expressions. YAML cuts [max(a, b), c] at every comma; this joins
// the pieces again.
func (n Node) Phrases() []Node {
	var phrases []Node
	for _, item := range n.Items() {
		last := len(phrases) - 1
		if last < 0 || !phrases[last].hasOpenParenthesis() || item.y.Kind != yaml.ScalarNode {
			phrases = append(phrases, item)
			continue
		}
		joined := *phrases[last].y
		joined.Value += ", " + item.y.Value
		phrases[last].y = &joined
	}
	return phrases
}

// hasOpenParenthesis is false of quoted text, which YAML does not cut.
func (n Node) hasOpenParenthesis() bool {
	return n.y.Style == 0 && strings.Count(n.y.Value, "(") > strings.Count(n.y.Value, ")")
}
