package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/search"
)

// outcome is what a recording says of one config: a time, or a failure.
type outcome struct {
	us      float64
	failure plan.Failure
	detail  string
}

const noTime = "no time was recorded"

// row is one result.
type row struct {
	point search.Point
	outcome
}

// table gathers a file's results. Until sortValues, a parameter's values are in the order in which
// they turned up.
type table struct {
	budget *budget
	params []search.Param    // sorted by name
	column map[string]int    // a parameter's index, by name
	index  []map[any]int     // by parameter, each value's index
	texts  map[string]string // one copy of each failure's kind and message
	rows   []row
}

func newTable(names []string, b *budget) (*table, error) {
	if len(names) == 0 || len(names) > search.MaxParams {
		return nil, fmt.Errorf("there must be 1 to %d parameters, not %d", search.MaxParams, len(names))
	}
	t := &table{budget: b, column: map[string]int{}, texts: map[string]string{}}
	for i, name := range distinct(names) {
		name, err := b.keepWord(name)
		if err != nil {
			return nil, err
		}
		t.params = append(t.params, search.Param{Name: name})
		t.column[name] = i
		t.index = append(t.index, map[any]int{})
	}
	return t, b.spend(recordingCost + paramCost*len(t.params))
}

// config is one result's values while they are being read.
type config struct {
	column map[string]int
	values []any // nil where there is none yet
}

func (t *table) newConfig() config {
	return config{column: t.column, values: make([]any, len(t.params))}
}

// has reports whether there is a parameter of that name.
func (c config) has(name string) bool {
	_, known := c.column[name]
	return known
}

func (c config) lacks(name string) bool { return c.values[c.column[name]] == nil }
func (c config) set(name string, v any) { c.values[c.column[name]] = v }

func (t *table) add(c config, recorded outcome) (err error) {
	point := make(search.Point, len(t.params))
	for i, v := range c.values {
		point[i], err = t.indexOf(i, v)
		if err != nil {
			return err
		}
	}
	recorded.failure = plan.Failure(t.share(string(recorded.failure)))
	recorded.detail = t.share(recorded.detail)
	t.rows = append(t.rows, row{point: point, outcome: recorded})
	return t.budget.spendOnResult(len(point))
}

// share returns the table's one copy of a text.
func (t *table) share(text string) string {
	kept, known := t.texts[text]
	if !known {
		kept = strings.Clone(text)
		t.texts[kept] = kept
		t.budget.memory += valueCost + len(kept)
	}
	return kept
}

// indexOf returns the index of a parameter's value, which it adds if it is new.
func (t *table) indexOf(column int, v any) (index int, err error) {
	param := &t.params[column]
	if v == nil {
		return 0, printable.Errorf("it has no value for %s", param.Name)
	}
	if _, isList := v.([]any); isList {
		v = rules.Spell(v) // a list cannot be a map's key
	}
	if index, known := t.index[column][v]; known {
		return index, nil
	}
	if len(param.Values) == search.MaxValues {
		return 0, printable.Errorf("%s has more than %d values", param.Name, search.MaxValues)
	}
	if word, isText := v.(string); isText {
		v, err = t.budget.keepWord(word)
		if err != nil {
			return 0, printable.Errorf("%s: %w", param.Name, err)
		}
	}
	index = len(param.Values)
	t.index[column][v] = index
	param.Values = append(param.Values, v)
	return index, t.budget.spend(valueCost)
}

// readNumbersInText makes a number of each value that is one written as text, so that "128" comes
// after "64", and counts as a power of two. It must be followed by sortValues.
func (t *table) readNumbersInText() {
	for _, param := range t.params {
		for i, v := range param.Values {
			text, _ := v.(string)
			if parsed := gjson.Parse(text); parsed.Type == gjson.Number && gjson.Valid(text) {
				param.Values[i] = valueOf(parsed)
			}
		}
	}
}

// sortValues puts each parameter's values in order, since a search takes neighbours to behave
// alike. Values that have become equal are merged. No row may be added after it.
func (t *table) sortValues() {
	for i, param := range t.params {
		sorted := slices.Compact(slices.SortedFunc(slices.Values(param.Values), compareValues))
		sortedIndex := make(map[any]int, len(sorted))
		for index, v := range sorted {
			sortedIndex[v] = index
		}
		for _, r := range t.rows {
			r.point[i] = sortedIndex[param.Values[r.point[i]]]
		}
		t.params[i].Values = sorted
	}
}

// sortedRows returns a row for each config, in the order of their points. Of two results for one
// config, the later counts.
func (t *table) sortedRows() []row {
	slices.Reverse(t.rows)
	slices.SortStableFunc(t.rows, func(a, b row) int { return slices.Compare(a.point, b.point) })
	return slices.CompactFunc(t.rows, func(a, b row) bool { return slices.Equal(a.point, b.point) })
}

// compareValues orders numbers by size, and other values by their text.
func compareValues(a, b any) int {
	x, _ := expr.Float(a)
	y, _ := expr.Float(b)
	if x != y {
		return cmp.Compare(x, y)
	}
	return strings.Compare(rules.Spell(a), rules.Spell(b))
}
