package shapes

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

// setting is a key with its value, from a file or from --set.
type setting struct {
	name    string
	key, at yamlnode.Node
	typed   *string // what followed the = of a --set
}

type settings []setting

// item is one value of a setting.
type item struct {
	value any
	at    yamlnode.Node
}

func flagSetting(text string) (setting, error) {
	name, value, _ := strings.Cut(text, "=")
	if name, value = strings.TrimSpace(name), strings.TrimSpace(value); name == "" || value == "" {
		return setting{}, input.Errorf("--set %s: expected NAME=VALUE[,VALUE...]", text)
	}
	at := yamlnode.Node{File: "--set " + text}
	return setting{name, at, at, &value}, nil
}

func fileSettings(n yamlnode.Node) (settings, error) {
	fields, err := n.Fields()
	var list settings
	for _, f := range fields {
		list = append(list, setting{f.Name, f.Key, f.Value, nil})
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

// text returns a setting that cannot be swept, or the fallback if s is nil.
func (s *setting) text(fallback string) (string, error) {
	switch {
	case s == nil:
		return fallback, nil
	case s.typed != nil:
		return *s.typed, nil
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
	if s.typed != nil {
		for _, word := range strings.FieldsFunc(*s.typed, func(r rune) bool { return strings.ContainsRune(",[]", r) || unicode.IsSpace(r) }) {
			if strings.Contains(word, "=") {
				return nil, s.at.Errorf("give each key its own --set")
			} else if items, err = appendText(items, word, s.at); err != nil {
				return nil, err
			}
		}
	}
	for _, n := range s.at.Items() {
		var text string
		if n.IsMap() {
			items, err = appendMapping(items, n)
		} else if text, err = n.Text(); err == nil {
			items, err = appendText(items, text, n)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(items) == 0 {
		return nil, s.key.Errorf("%s has no value", s.name)
	}
	return items, nil
}

var rangePattern = regexp.MustCompile(`^(\d\w*):(\d\w*)(?::(x?)(\w+))?$`)

// appendText reads one value, or the range FROM:TO[:STEP] or FROM:TO:xFACTOR.
func appendText(items []item, text string, at yamlnode.Node) ([]item, error) {
	match := rangePattern.FindStringSubmatch(text)
	switch {
	case len(items) >= MaxProblems:
		return nil, tooMany(at)
	case match == nil:
		return append(items, item{scalar(text), at}), nil
	}
	return appendRange(items, match[1], match[2], match[4], match[3] != "", at)
}

// Sizes reads a flag that lists sizes as --set does.
func Sizes(flag, text string) ([]int64, error) {
	at := yamlnode.Node{File: flag + " " + text}
	items, err := (&setting{flag, at, at, &text}).items()
	var sizes []int64
	for _, it := range items {
		size, err := rules.Dimension{Name: "a size", Max: math.MaxInt32, MultipleOf: 1}.Check(it.value)
		if err != nil {
			return nil, at.Errorf("%w", err)
		} else if !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	return sizes, err
}
