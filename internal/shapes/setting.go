package shapes

import (
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// setting is a key with its value, from a file or from --set.
type setting struct {
	name    string
	key, at yamlnode.Node // where the key and the value are written
	typed   string        // what followed the = of a --set; empty for a file's setting
}

type settings []setting

// item is one value of a setting.
type item struct {
	value   any
	text    string // as it was written
	at      yamlnode.Node
	inRange bool // it comes from a range, and was not written out
}

func valuesOf(items []item) []any {
	values := make([]any, len(items))
	for i, it := range items {
		values[i] = it.value
	}
	return values
}

func fileSettings(n yamlnode.Node) (settings, error) {
	fields, err := n.Fields()
	var list settings
	for _, f := range fields {
		list = append(list, setting{name: f.Name, key: f.Key, at: f.Value})
	}
	return list, err
}

// find returns the last setting of a key, or nil.
func (list settings) find(name string) *setting {
	for i := range slices.Backward(list) {
		if list[i].name == name {
			return &list[i]
		}
	}
	return nil
}

// checkKeys refuses a setting whose name is not among keys.
func (list settings) checkKeys(keys, parameters []string) error {
	for _, s := range list {
		switch {
		case slices.Contains(keys, s.name):
			continue
		case slices.Contains(parameters, s.name):
			return s.key.Errorf("%s is a tunable parameter, not part of a problem; restrict it with --set %s=...", s.name, s.name)
		case s.typed != "":
			return s.key.Errorf("unknown key %q; %s", s.name, input.Hint(s.name, keys))
		default:
			return yamlnode.Field{Name: s.name, Key: s.key, Value: s.at}.Unknown(keys)
		}
	}
	return nil
}

// text returns a setting that cannot be swept, or the fallback if s is nil.
func (s *setting) text(fallback string) (string, error) {
	if s == nil {
		return fallback, nil
	}
	if s.typed != "" {
		return s.typed, nil
	}
	text, _ := s.at.Text()
	if text == "" {
		return "", s.key.Errorf("%s needs one value", s.name)
	}
	return text, nil
}

// scalar reads a value, also one typed in the full-width letters and digits of an East Asian keyboard.
func scalar(text string) any { return rules.Scalar(norm.NFKC.String(text)) }

// items returns a setting's values, with ranges written out.
func (s *setting) items() (items []item, err error) {
	if s.typed != "" {
		items, err = typedItems(s.typed, s.at)
	} else {
		items, err = fileItems(s.at)
	}
	if err == nil && len(items) == 0 {
		return nil, s.key.Errorf("%s has no value", s.name)
	}
	return items, err
}

func fileItems(list yamlnode.Node) (items []item, err error) {
	for _, n := range list.Items() {
		items, err = appendNode(items, n)
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func appendNode(items []item, n yamlnode.Node) ([]item, error) {
	if n.IsMap() {
		return appendRangeMapping(items, n)
	}
	text, err := n.Text()
	if err != nil {
		return nil, err
	}
	return appendText(items, text, n)
}

// appendText reads one value or one range.
func appendText(items []item, text string, at yamlnode.Node) ([]item, error) {
	if len(items) >= MaxProblems {
		return nil, tooMany(at)
	}
	if match := rangePattern.FindStringSubmatch(text); match != nil {
		written := rangeText{from: match[1], to: match[2], multiplies: match[3] != "", step: match[4]}
		return written.appendTo(items, at)
	}
	return append(items, item{value: scalar(text), text: text, at: at}), nil
}

// values checks the values of a dimension or attribute, and returns them in canonical form.
func (s *setting) values(kernel *rules.Rules) ([]any, error) {
	items, err := s.items()
	if err != nil {
		return nil, err
	}
	if kernel.IsList(s.name) {
		items = []item{{value: valuesOf(items), at: s.at}}
	}
	values := make([]any, len(items))
	for i, it := range items {
		isDimension := slices.ContainsFunc(kernel.Dimensions, func(d rules.Dimension) bool { return d.Name == s.name })
		if err := input.CheckThousands(it.text); err != nil && isDimension {
			return nil, it.at.Errorf("%w", err)
		}
		values[i], err = kernel.Value(s.name, it.value)
		if err != nil {
			return nil, it.at.Errorf("%w", err)
		}
	}
	return values, nil
}
