// Package yamlnode walks a YAML or JSON file with anchors and merge keys resolved, so that every
// error can name the file, line and column.
package yamlnode

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/tuna-autotuner/tuna/internal/input"
)

// Node is a place in a file. The zero Node is an absent value.
type Node struct {
	File string
	y    *yaml.Node
}

// Field is one entry of a mapping.
type Field struct {
	Name       string
	Key, Value Node
}

func (n Node) child(y *yaml.Node) Node {
	if y.Alias != nil {
		y = y.Alias
	}
	return Node{n.File, y}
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
	if offset > 0 && n.y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return fmt.Sprintf("%s:%d:%d: at character %d", n.File, n.y.Line, n.y.Column, offset+1)
	} else if offset > 0 && n.y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		offset++
	}
	return fmt.Sprintf("%s:%d:%d", n.File, n.y.Line, n.y.Column+offset)
}

// Errorf returns the user's mistake at this place.
func (n Node) Errorf(format string, args ...any) error {
	return input.Errorf("%s: %w", n.Where(0), fmt.Errorf(format, args...))
}

// Text returns a single value as written.
func (n Node) Text() (string, error) {
	if n.Absent() {
		return "", n.Errorf("a value is missing")
	} else if n.y.Kind != yaml.ScalarNode {
		return "", n.Errorf("expected a single value, not a list or mapping")
	}
	return strings.TrimSpace(n.y.Value), nil
}

// Items returns a list's elements. Anything else that is present is a list of one.
func (n Node) Items() []Node {
	if n.Absent() {
		return nil
	} else if !n.IsList() {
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
	open := false
	for _, item := range n.Items() {
		if last := len(phrases) - 1; open && item.y.Kind == yaml.ScalarNode {
			joined := *phrases[last].y
			joined.Value += ", " + item.y.Value
			item, phrases = Node{n.File, &joined}, phrases[:last]
		}
		open = item.y.Style == 0 && strings.Count(item.y.Value, "(") > strings.Count(item.y.Value, ")")
		phrases = append(phrases, item)
	}
	return phrases
}

// Fields returns a mapping's entries in order, with merged ones last.
func (n Node) Fields() ([]Field, error) {
	if n.Absent() {
		return nil, nil
	} else if !n.IsMap() {
		return nil, n.Errorf("expected a mapping, written key: value")
	}
	var fields, merged []Field
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.y.Content, 2) {
		key, value := n.child(pair[0]), n.child(pair[1])
		if key.y.Tag == "!!merge" {
			for _, source := range value.Items() {
				more, err := source.Fields()
				if err != nil {
					return nil, err
				}
				merged = append(merged, more...)
			}
			continue
		}
		name := strings.TrimSpace(key.y.Value)
		if seen[name] {
			return nil, key.Errorf("%q is given twice", name)
		}
		seen[name] = true
		fields = append(fields, Field{name, key, value})
	}
	for _, f := range merged {
		if !seen[f.Name] {
			seen[f.Name] = true
			fields = append(fields, f)
		}
	}
	return fields, nil
}

// LastWins returns a mapping without the entries whose key comes again, as Python reads JSON.
func (n Node) LastWins() Node {
	if !n.IsMap() {
		return n
	}
	last := map[string]int{}
	for i := 0; i < len(n.y.Content); i += 2 {
		last[n.y.Content[i].Value] = i
	}
	kept := *n.y
	kept.Content = nil
	for i := 0; i < len(n.y.Content); i += 2 {
		if last[n.y.Content[i].Value] == i {
			kept.Content = append(kept.Content, n.y.Content[i:i+2]...)
		}
	}
	return Node{n.File, &kept}
}

// Record returns a mapping's values by key. With keys given, any other is an error, except those
// that start with "x-", which are a place for anchors.
func (n Node) Record(keys ...string) (map[string]Node, error) {
	fields, err := n.Fields()
	record := map[string]Node{}
	for _, f := range fields {
		if len(keys) > 0 && !slices.Contains(keys, f.Name) && !strings.HasPrefix(f.Name, "x-") {
			return record, f.Unknown(keys)
		}
		record[f.Name] = f.Value
	}
	return record, err
}

// Unknown returns the mistake of a key that is none of keys, with its likely cause.
func (f Field) Unknown(keys []string) error {
	hint := input.Hint(f.Name, keys)
	if f.Value.Absent() && strings.Contains(f.Name, ":") {
		hint = "put a space after the colon"
	} else if f.Value.Absent() && strings.ContainsAny(f.Name, "0123456789)") {
		hint = "between braces, a value with a comma in it needs brackets or quotes"
	}
	return f.Key.Errorf("unknown key %.60q; %s", f.Name, hint)
}
