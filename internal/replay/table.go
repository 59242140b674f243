package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/search"
)

// row is what a recording says of one config.
type row struct {
	us      float64
	failure plan.Failure
	detail  string
}

// table gathers rows, and each parameter's values in the order in which they turn up.
type table struct {
	params []search.Param
	given  []string // the names, in the order of the file
	column map[string]int
	index  []map[any]int
	points []search.Point
	rows   []row
}

func (t *table) name(names []string) error {
	if len(names) == 0 || len(names) > search.MaxParams {
		return fmt.Errorf("there must be 1 to %d parameters, not %d", search.MaxParams, len(names))
	}
	t.column = map[string]int{}
	for i, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		t.params, t.column[name], t.index = append(t.params, search.Param{Name: name}), i, append(t.index, map[any]int{})
	}
	t.given = names
	return nil
}

// point reads the parameters of an object, and passes its other fields on. One that it lacks may
// be in a Kernel Tuner key, which is the values joined by commas.
func (t *table) point(object gjson.Result, other func(name string, field gjson.Result) error, key string) (search.Point, error) {
	point := slices.Repeat(search.Point{-1}, len(t.params))
	for name, field := range object.ForEach {
		if i, known := t.column[name.Str]; known {
			point[i] = t.place(i, value(field))
		} else if err := other(name.Str, field); err != nil {
			return nil, err
		}
	}
	for i, param := range t.params {
		if point[i] < 0 && key != "" && strings.Count(key, ",")+1 == len(t.given) {
			point[i] = t.place(i, rules.Scalar(strings.Split(key, ",")[slices.Index(t.given, param.Name)]))
		} else if point[i] < 0 {
			return nil, fmt.Errorf("it has no value for %s", param.Name)
		}
		if point[i] >= search.MaxValues {
			return nil, fmt.Errorf("%s has more than %d values", param.Name, search.MaxValues)
		}
	}
	return point, nil
}

func (t *table) place(param int, v any) int {
	if _, isList := v.([]any); isList {
		v = rules.Spell(v)
	}
	at, known := t.index[param][v]
	if !known {
		at = len(t.index[param])
		t.index[param][v], t.params[param].Values = at, append(t.params[param].Values, v)
	}
	return at
}

func (t *table) add(point search.Point, r row) {
	t.points, t.rows = append(t.points, point), append(t.rows, r)
}

// sort puts each parameter's values in order, since a search takes neighbours to behave alike.
func (t *table) sort() error {
	if len(t.rows) == 0 {
		return errors.New("it holds no results")
	}
	for i, param := range t.params {
		slices.SortFunc(param.Values, func(a, b any) int {
			x, _ := expr.Float(a)
			y, _ := expr.Float(b)
			return cmp.Or(cmp.Compare(x, y), strings.Compare(rules.Spell(a), rules.Spell(b)))
		})
		moved := make([]int, len(param.Values))
		for to, v := range param.Values {
			moved[t.index[i][v]] = to
		}
		for _, point := range t.points {
			point[i] = moved[point[i]]
		}
	}
	return nil
}
