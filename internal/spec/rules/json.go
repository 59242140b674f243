package rules

import (
	"bytes"
	"encoding/json"
)

// UnmarshalJSON keeps integers as int64.
func (v *Values) UnmarshalJSON(data []byte) error {
	err := decodeWithNumbers(data, (*map[string]any)(v))
	for name, value := range *v {
		(*v)[name] = parseNumbers(value)
	}
	return err
}

// List is a list of values that keeps integers as int64 through JSON.
type List []any

// UnmarshalJSON implements json.Unmarshaler.
func (l *List) UnmarshalJSON(data []byte) error {
	err := decodeWithNumbers(data, (*[]any)(l))
	parseNumbers([]any(*l))
	return err
}

// decodeWithNumbers leaves numbers as text, since a float64 would lose both their kind and large integers.
func decodeWithNumbers(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// parseNumbers turns each json.Number into an int64 or a float64. It changes lists in place.
func parseNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		return Scalar(string(v))
	case []any:
		for i := range v {
			v[i] = parseNumbers(v[i])
		}
	}
	return v
}
