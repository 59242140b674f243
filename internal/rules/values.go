package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tuna-autotuner/tuna/internal/expr"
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

// Spell writes one value so that Scalar reads it back. A float with no fraction is spelt as an
// integer, as JSON would have it.
func Spell(v any) string {
	switch v := v.(type) {
	case string:
		if plainWord.MatchString(v) && Scalar(v) == v {
			return v
		}
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []any:
		parts := make([]string, len(v))
		for i, item := range v {
			parts[i] = Spell(item)
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return expr.Literal(v)
}

// Scalar reads typed text as a number, a boolean, a list of them in brackets, or else a string.
func Scalar(text string) any {
	switch {
	case text == "":
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return len(text) == len("true")
	case text[0] == '"':
		if unquoted, err := strconv.Unquote(text); err == nil {
			return unquoted
		}
	case text[0] == '[' && text[len(text)-1] == ']':
		list := []any{}
		for _, item := range strings.FieldsFunc(text[1:len(text)-1], func(r rune) bool { return r == ',' || r == ' ' }) {
			list = append(list, Scalar(item))
		}
		return list
	case text[0] <= '9' || text[0] >= utf8.RuneSelf:
		if n, ok := expr.Number(text); ok {
			return n
		}
	}
	return text
}

// ParseValues reads name=value pairs, separated by spaces or commas.
func ParseValues(text string) (Values, error) {
	values := Values{}
	for {
		if text = strings.TrimLeft(text, " ,\t"); text == "" {
			return values, nil
		}
		name, rest, found := strings.Cut(text, "=")
		if !found || name == "" || strings.ContainsAny(name, " ,") {
			return nil, fmt.Errorf("expected NAME=VALUE at %q", text)
		}
		end := strings.IndexAny(rest, " ,\t")
		if strings.HasPrefix(rest, `"`) {
			quoted, _ := strconv.QuotedPrefix(rest)
			end = len(quoted)
		} else if strings.HasPrefix(rest, "[") {
			end = strings.IndexByte(rest, ']') + 1
		} else if end < 0 {
			end = len(rest)
		}
		if end == 0 {
			return nil, fmt.Errorf("%s has no complete value", name)
		}
		values[name], text = Scalar(rest[:end]), rest[end:]
	}
}

// UnmarshalJSON keeps integers as int64.
func (v *Values) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode((*map[string]any)(v))
	for name, value := range *v {
		(*v)[name] = typed(value)
	}
	return err
}

// List is a list of values that keeps integers as int64 through JSON.
type List []any

// UnmarshalJSON implements json.Unmarshaler.
func (l *List) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode((*[]any)(l))
	typed([]any(*l))
	return err
}

func typed(v any) any {
	switch v := v.(type) {
	case json.Number:
		return Scalar(string(v))
	case []any:
		for i := range v {
			v[i] = typed(v[i])
		}
	}
	return v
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
	return slices.IndexFunc(choices, func(c any) bool { return strings.EqualFold(strings.Trim(Spell(c), `"`), text) })
}

var yesNo = map[string]bool{"yes": true, "on": true, "no": false, "off": false}

// Spellings lists values for a message.
func Spellings(values []any) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = Spell(v)
	}
	return texts
}
