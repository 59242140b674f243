package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// row is one problem. A figure that is not known is 0.
type row struct {
	paramstore.Problem
	Won       paramstore.Winner // zero if there is none
	RoofShare float64           // in percent

	progress []step
	series   int // which of its section's series it is drawn in
}

func (r *row) batch() float64 {
	m, _ := expr.Float(r.Values["m"])
	return m
}

// variant is what the problem has besides its sizes, such as its format.
func (r *row) variant() string {
	if r.Rules != nil {
		return r.Rules.Attributed(r.Values).String()
	}
	words := maps.Clone(r.Values)
	maps.DeleteFunc(words, func(_ string, v any) bool { _, isSize := v.(int64); return isSize })
	return words.String()
}

// shape names the problem at any batch size.
func (r *row) shape() string {
	if r.Name != "" {
		return r.Name
	}
	rest := maps.Clone(r.Values)
	delete(rest, "m")
	return rest.String()
}

// Text is the problem's values, in the kernel's order where that is known.
func (r *row) Text() string {
	var parts []string
	rest := maps.Clone(r.Values)
	if r.Rules != nil {
		for _, key := range r.Rules.Keys() {
			if v, ok := rest[key]; ok {
				parts = append(parts, key+"="+rules.Spell(v))
				delete(rest, key)
			}
		}
	}
	return strings.TrimSpace(strings.Join(append(parts, rest.String()), " "))
}

// Marks lists what a reader must know before trusting the row.
func (r *row) Marks() (marks []string) {
	for mark, applies := range map[string]bool{"no winner": r.Winner == nil, "replayed": r.Key.Replayed, "stale": r.Stale(), "busy card": r.Won.Busy} {
		if applies {
			marks = append(marks, mark)
		}
	}
	slices.Sort(marks)
	return marks
}

func (r *row) OverCublas() float64   { return ratio(r.Won.CublasUS, r.Won.TimeUS) }
func (r *row) OverDefault() float64  { return ratio(r.Won.DefaultUS, r.Won.TimeUS) }
func (r *row) NoisePercent() float64 { return 100 * r.Won.Noise }

func ratio(a, b float64) float64 {
	if a <= 0 || b <= 0 {
		return 0
	}
	return a / b
}
