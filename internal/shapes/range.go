package shapes

import (
	"cmp"
	"regexp"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// rangePattern is FROM:TO[:STEP] or FROM:TO:xFACTOR.
var rangePattern = regexp.MustCompile(`^(\d\w*):(\d\w*)(?::(x?)(\w+))?$`)

// rangeText is a range as it was written.
type rangeText struct {
	from, to, step string
	multiplies     bool // the step is a factor
}

// appendRangeMapping reads {from, to, step} or {from, to, times}.
func appendRangeMapping(items []item, n yamlnode.Node) ([]item, error) {
	fields, err := n.Record("from", "to", "step", "times")
	if err != nil {
		return nil, err
	}
	twoSteps := !fields["step"].Absent() && !fields["times"].Absent()
	if fields["from"].Absent() || fields["to"].Absent() || twoSteps {
		return nil, n.Errorf("a range has from and to, and may have one of step and times")
	}
	texts := map[string]string{}
	for key, value := range fields {
		texts[key], err = value.Text()
		if err != nil {
			return nil, err
		}
	}
	written := rangeText{
		from:       texts["from"],
		to:         texts["to"],
		step:       cmp.Or(texts["step"], texts["times"]),
		multiplies: texts["times"] != "",
	}
	return written.appendTo(items, n)
}

// appendTo writes the range out. It includes its end if a step lands there.
func (r rangeText) appendTo(items []item, at yamlnode.Node) ([]item, error) {
	var numbers []int64
	for _, text := range []string{r.from, r.to, cmp.Or(r.step, "1")} {
		if err := input.CheckThousands(text); err != nil {
			return nil, at.Errorf("%w", err)
		}
		number, whole := expr.Whole(scalar(text))
		if !whole || number < 0 {
			return nil, at.Errorf("a range takes whole numbers from 0 up, not %.30q", text)
		}
		numbers = append(numbers, number)
	}
	value, last, step := numbers[0], numbers[1], numbers[2]
	standsStill := step == 0 || r.multiplies && (value == 0 || step == 1)
	if value > last || standsStill {
		return nil, at.Errorf("the range never gets from %d to %d", value, last)
	}
	for len(items) < MaxProblems {
		items = append(items, item{value: value, at: at, inRange: true})
		// The tests come before the step, which could overflow.
		switch {
		case r.multiplies && value <= last/step:
			value *= step
		case !r.multiplies && value <= last-step:
			value += step
		default:
			return items, nil
		}
	}
	return nil, tooMany(at)
}

func tooMany(at yamlnode.Node) error {
	return at.Errorf("this makes more than the limit of %d problems", MaxProblems)
}
