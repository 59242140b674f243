package rules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Values is a problem or a config: names with int64, float64, bool, string or []any values.
type Values map[string]any

var plainWord = regexp.MustCompile(`^[A-Za-z_][\w.:-]*$`)

// String is the canonical text, which keys are made of: name=value, sorted by name.
func (v Values) String() string {
	var text strings.Builder
	for i, name := range slices.Sorted(maps.Keys(v)) {
		if i > 0 {
			text.WriteByte(' ')
		}
		text.WriteString(name + "=" + Spell(v[name]))
	}
	return text.String()
}

// Pairs returns NAME=VALUE for each value: those of the leading names first, and then the rest by name.
func Pairs(values Values, leading []string) []string {
	spelt := []string{}
	rest := maps.Clone(values)
	for _, name := range slices.Concat(leading, slices.Sorted(maps.Keys(values))) {
		if value, left := rest[name]; left {
			spelt = append(spelt, name+"="+Spell(value))
			delete(rest, name)
		}
	}
	return spelt
}

// Spell writes one value so that Scalar reads it back. A float with no fraction is spelt as an
// integer, as JSON would have it.
func Spell(v any) string {
	switch v := v.(type) {
	case string:
		if plainWord.MatchString(v) && Scalar(v) == v { // the text "true" needs its quotes
			return v
		}
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []any:
		return "[" + strings.Join(Spellings(v), ",") + "]"
	}
	return expr.Literal(v)
}

// Scalar reads typed text as a number, a boolean, a list of them in brackets, or else a string.
func Scalar(text string) any {
	switch {
	case text == "":
		return text
	case strings.EqualFold(text, "true"):
		return true
	case strings.EqualFold(text, "false"):
		return false
	case text[0] == '"':
		if unquoted, err := strconv.Unquote(text); err == nil {
			return unquoted
		}
	case text[0] == '[' && text[len(text)-1] == ']':
		return scalarList(text[1 : len(text)-1])
	case mayStartNumber(text[0]):
		if n, ok := expr.Number(text); ok {
			return n
		}
	}
	return text
}

// mayStartNumber is true of signs, the point and digits, which come first in ASCII, and of other
// scripts, whose digits count too.
func mayStartNumber(c byte) bool { return c <= '9' || c >= utf8.RuneSelf }

func scalarList(text string) []any {
	list := []any{}
	for _, item := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		list = append(list, Scalar(item))
	}
	return list
}

// ParseValues reads name=value pairs, separated by spaces or commas.
func ParseValues(text string) (Values, error) {
	values := Values{}
	for {
		text = strings.TrimLeft(text, pairSeparators)
		if text == "" {
			return values, nil
		}
		name, rest, found := strings.Cut(text, "=")
		if !found || name == "" || strings.ContainsAny(name, " ,") {
			return nil, fmt.Errorf("expected NAME=VALUE at %q", text)
		}
		end := valueLength(rest)
		if end == 0 {
			return nil, printable.Errorf("%s has no complete value", name)
		}
		values[name] = Scalar(rest[:end])
		text = rest[end:]
	}
}

const pairSeparators = " ,\t"

// valueLength returns the bytes of the value that text starts with, or 0 if it is empty or not closed.
func valueLength(text string) int {
	if strings.HasPrefix(text, `"`) {
		quoted, _ := strconv.QuotedPrefix(text)
		return len(quoted)
	}
	if strings.HasPrefix(text, "[") {
		return strings.IndexByte(text, ']') + 1
	}
	if end := strings.IndexAny(text, pairSeparators); end >= 0 {
		return end
	}
	return len(text)
}

// Match returns the place in choices of the value that a user typed, whatever its case or
// spelling, or -1.
func Match(choices []any, typed any) int {
	if i := expr.Index(choices, typed); i >= 0 {
		return i
	}
	text := Spell(typed)
	if truth, ok := yesNo[strings.ToLower(text)]; ok && slices.Contains(choices, any(truth)) {
		return slices.Index(choices, any(truth))
	}
	return slices.IndexFunc(choices, func(choice any) bool {
		return strings.EqualFold(strings.Trim(Spell(choice), `"`), text)
	})
}

var yesNo = map[string]bool{"yes": true, "on": true, "no": false, "off": false}

// Boolean reads true or false as people write them: also yes and no, on and off, 1 and 0.
func Boolean(text string) (truth, ok bool) {
	i := Match([]any{false, true}, Scalar(text))
	return i == 1, i >= 0
}

// Spellings lists values for a message.
func Spellings(values []any) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = Spell(v)
	}
	return texts
}
