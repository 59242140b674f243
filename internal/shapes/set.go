package shapes

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// Set is one --set NAME=VALUE[,VALUE...], as every command reads it.
type Set struct {
	Name  string
	items []item
}

// ParseSet reads a --set. Commas or spaces separate its values, and brackets around them are
// optional. A value is a number, a boolean, a word, "quoted text", or a range FROM:TO[:STEP] or
// FROM:TO:xFACTOR.
func ParseSet(text string) (Set, error) {
	s, err := flagSetting(text)
	if err != nil {
		return Set{}, err
	}
	items, err := s.items()
	return Set{Name: s.name, items: items}, err
}

// CheckThousands refuses a value such as 4.000, for a caller that knows the key to take whole numbers.
func (s Set) CheckThousands() (err error) {
	for _, it := range s.items {
		err = cmp.Or(err, input.CheckThousands(it.text))
	}
	return err
}

// Values returns every value, with ranges written out.
func (s Set) Values() []any { return valuesOf(s.items) }

// Matches reports whether v is one of the values, in any case or spelling. A list, which is what
// an attribute with a length holds, matches if it is all of them in order.
func (s Set) Matches(v any) bool {
	switch given := v.(type) {
	case []any:
		return expr.Equal(given, s.Values())
	case string:
		v = norm.NFKC.String(given)
	}
	return slices.ContainsFunc(s.items, func(it item) bool { return rules.Match([]any{v}, it.value) == 0 })
}

// Required returns the values that a kernel must be able to take, or the --set is a mistake. A range
// may span values that do not exist, so its values are left out. For an attribute that is a list,
// all the values make one.
func (s Set) Required(kernel *rules.Rules) []any {
	if kernel != nil && kernel.IsList(s.Name) {
		return []any{s.Values()}
	}
	return valuesOf(slices.DeleteFunc(slices.Clone(s.items), func(it item) bool { return it.inRange }))
}

// flagSetting splits a --set. Its values are read later, since a name or a path is not a list.
func flagSetting(text string) (setting, error) {
	name, value, _ := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	value = strings.TrimSpace(value)
	if name == "" || value == "" {
		return setting{}, input.Errorf("--set %s: expected NAME=VALUE[,VALUE...]", text)
	}
	return typedSetting(name, value, "--set "+text), nil
}

// typedSetting is a setting from the command line. Its errors begin with place.
func typedSetting(name, value, place string) setting {
	at := yamlnode.Node{File: place}
	return setting{name: name, key: at, at: at, typed: value}
}

// typedWord is quoted text, or a word. Brackets belong to a word only as a pair inside it, as in layer[0].
var typedWord = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^\s,\[\]](?:[^\s,\[\]]|\[\w*\])*`)

// typedItems reads what follows the = of a --set.
func typedItems(text string, at yamlnode.Node) (items []item, err error) {
	text = norm.NFKC.String(text)
	var listed []input.ListItem
	for i, span := range typedWord.FindAllStringIndex(text, -1) {
		word := text[span[0]:span[1]]
		listed = append(listed, input.ListItem{Text: word, Spaced: !strings.HasSuffix(text[:span[0]], ",")})
		if i > 0 && word[0] != '"' && strings.Contains(word, "=") {
			return nil, at.Errorf("give each key its own --set")
		}
		items, err = appendText(items, word, at)
		if err != nil {
			return nil, err
		}
	}
	if _, err := input.CheckListThousands(listed); err != nil {
		return nil, at.Errorf("%w", err)
	}
	return items, nil
}

var sizeRule = rules.Dimension{Name: "a size", Max: math.MaxInt32, MultipleOf: 1}

// Sizes reads a flag that lists sizes as --set does. Repeats are dropped.
func Sizes(flag, text string) ([]int64, error) {
	s := typedSetting(flag, text, flag+" "+text)
	items, err := s.items()
	if err != nil {
		return nil, err
	}
	var sizes []int64
	for _, it := range items {
		size, err := sizeRule.Check(it.value)
		if err := cmp.Or(input.CheckThousands(it.text), err); err != nil {
			return nil, s.at.Errorf("%w", err)
		}
		if !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	return sizes, nil
}
