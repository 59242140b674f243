package shapes

import (
	"cmp"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

// appendMapping reads {from, to, step} or {from, to, times}.
func appendMapping(items []item, n yamlnode.Node) ([]item, error) {
	r, err := n.Record("from", "to", "step", "times")
	if err != nil {
		return nil, err
	}
	if r["from"].Absent() || r["to"].Absent() || !r["step"].Absent() && !r["times"].Absent() {
		return nil, n.Errorf("a range has from and to, and may have one of step and times")
	}
	texts := map[string]string{}
	for key, value := range r {
		if texts[key], err = value.Text(); err != nil {
			return nil, err
		}
	}
	return appendRange(items, texts["from"], texts["to"], texts["step"]+texts["times"], texts["times"] != "", n)
}

// appendRange includes both ends, where a step lands on the last.
func appendRange(items []item, from, to, step string, times bool, at yamlnode.Node) ([]item, error) {
	var numbers [3]int64
	for i, text := range []string{from, to, cmp.Or(step, "1")} {
		var whole bool
		if numbers[i], whole = expr.Whole(scalar(text)); !whole || numbers[i] < 0 {
			return nil, at.Errorf("a range takes whole numbers from 0 up, not %.30q", text)
		}
	}
	v, last, by := numbers[0], numbers[1], numbers[2]
	if v > last || by == 0 || times && (v == 0 || by == 1) {
		return nil, at.Errorf("the range never gets from %d to %d", v, last)
	}
	for len(items) < MaxProblems {
		items = append(items, item{v, at})
		switch {
		case times && v <= last/by:
			v *= by
		case !times && v <= last-by:
			v += by
		default:
			return items, nil
		}
	}
	return nil, tooMany(at)
}

func tooMany(at yamlnode.Node) error {
	return at.Errorf("this makes more than the limit of %d problems", MaxProblems)
}
