package yamlnode

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// Field is one entry of a mapping.
type Field struct {
	Name       string
	Key, Value Node
}

// Fields returns a mapping's entries in order, with merged ones last.
func (n Node) Fields() ([]Field, error) {
	if n.Absent() {
		return nil, nil
	}
	if !n.IsMap() {
		return nil, n.Errorf("expected a mapping, written key: value")
	}
	var fields, merged []Field
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.y.Content, 2) {
		key, value := n.child(pair[0]), n.child(pair[1])
		if key.y.Tag == "!!merge" {
			more, err := value.mergedFields()
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
			continue
		}
		name := strings.TrimSpace(key.y.Value)
		if seen[name] {
			return nil, key.Errorf("%q is given twice", name)
		}
		seen[name] = true
		fields = append(fields, Field{Name: name, Key: key, Value: value})
	}
	for _, f := range merged {
		if !seen[f.Name] {
			seen[f.Name] = true
			fields = append(fields, f)
		}
	}
	return fields, nil
}

// mergedFields returns the entries of what follows <<, which is a mapping or a list of them.
func (n Node) mergedFields() ([]Field, error) {
	var all []Field
	for _, mapping := range n.Items() {
		fields, err := mapping.Fields()
		if err != nil {
			return nil, err
		}
		all = append(all, fields...)
	}
	return all, nil
}

// LastWins returns a mapping without the entries whose key comes again, as Python reads JSON.
func (n Node) LastWins() Node {
	if !n.IsMap() {
		return n
	}
	last := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.y.Content, 2) {
		last[pair[0].Value] = pair[0]
	}
	kept := *n.y
	kept.Content = nil
	for pair := range slices.Chunk(n.y.Content, 2) {
		if last[pair[0].Value] == pair[0] {
			kept.Content = append(kept.Content, pair...)
		}
	}
	return Node{File: n.File, y: &kept}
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
	// YAML reads {n:8} as the key "n:8", and the 8) of {n: max(n, 8)} as a key, each with no value.
	if f.Value.Absent() && strings.Contains(f.Name, ":") {
		hint = "put a space after the colon"
	} else if f.Value.Absent() && strings.ContainsAny(f.Name, "0123456789)") {
		hint = "between braces, a value with a comma in it needs brackets or quotes"
	}
	return f.Key.Errorf("unknown key %.60q; %s", f.Name, hint)
}
