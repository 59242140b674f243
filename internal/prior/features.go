package prior

import (
	"maps"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

// feature is a number that describes a config on a problem. A manifest's `let` formulas are among
// them, so whatever it works out of waves, registers and shared memory informs the model.
type feature struct {
	Name string `json:"name"`
	Is   string `json:"is,omitempty"`   // the feature is 1 where Name has this word, and else 0
	Tile string `json:"tile,omitempty"` // the feature is the share by which tiles of this parameter overhang Name
}

// featuresOf lists all that a kernel's rules offer.
func featuresOf(r *rules.Rules) []feature {
	var list []feature
	add := func(name string, values rules.List) {
		list = append(list, feature{Name: name})
		for _, value := range values {
			if word, isWord := value.(string); isWord {
				list = append(list, feature{Name: name, Is: word})
			}
		}
	}
	for _, a := range r.Attributes {
		add(a.Name, a.Values)
	}
	for _, p := range r.Parameters {
		add(p.Name, p.Values)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Let)) {
		add(name, nil)
	}
	for _, d := range r.Dimensions {
		add(d.Name, nil)
		for _, p := range r.Parameters {
			if couldBeATile(p) {
				list = append(list, feature{Name: d.Name, Tile: p.Name})
			}
		}
	}
	return list
}

func couldBeATile(p rules.Parameter) bool {
	const leastTile = 32
	return slices.ContainsFunc(p.Values, func(value any) bool {
		size, _ := expr.Float(value)
		return size >= leastTile
	})
}

// in returns the feature's value. One that is no number, or that the manifest has since lost, is 0.
func (f feature) in(scope *expr.Scope) float32 {
	value, _ := scope.Eval(expr.Name(f.Name))
	if f.Is != "" {
		value = value == f.Is
	}
	number, _ := expr.Float(value)
	if f.Tile == "" {
		return float32(number)
	}
	tile := float64(feature{Name: f.Tile}.in(scope))
	if tile < 1 || number < 1 {
		return 0
	}
	return float32(math.Ceil(number/tile)*tile/number - 1)
}

func describe(features []feature, scope *expr.Scope) []float32 {
	values := make([]float32, len(features))
	for i, f := range features {
		values[i] = f.in(scope)
	}
	return values
}
