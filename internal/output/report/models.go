package report

import (
	"slices"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// builtinModels guesses which built-in shapes files a problem came from.
// A param map names no model, and nor does a store of release 0.1.0.
type builtinModels struct {
	byLayer map[string][]builtinModel
	stored  map[storedLayer]bool
}

// builtinModel is a built-in shapes file, with the type of its activations.
type builtinModel struct {
	paramstore.Model
	layers []string
	act    any
}

// storedLayer is a layer on one card, in one format and at one batch size.
type storedLayer struct{ layer, card, setting string }

func storedLayerOf(p paramstore.Problem) storedLayer {
	setting := rules.Values{}
	for _, name := range []string{"m", "format", "group", "act", "act_quant"} {
		if value, ok := p.Values[name]; ok {
			setting[name] = value
		}
	}
	layer := shapes.Layer(p.Name, p.Count, p.Key.Kernel, p.Rules, p.Values)
	return storedLayer{layer: layer, card: p.GPU.Name, setting: setting.String()}
}

// findBuiltinModels takes the files whose layers are all among some problems.
func findBuiltinModels(problems []paramstore.Problem) *builtinModels {
	found := &builtinModels{byLayer: map[string][]builtinModel{}, stored: map[storedLayer]bool{}}
	present := map[string]bool{}
	for _, p := range problems {
		stored := storedLayerOf(p)
		found.stored[stored] = true
		present[stored.layer] = true
	}
	for _, name := range shapes.Builtins() {
		file, err := shapes.LoadBuiltin(name)
		if err != nil {
			panic(err) // they are part of the program
		}
		model := builtinModel{Model: file.Model(), layers: file.Layers(), act: file.Jobs[0].Problem["act"]}
		if slices.ContainsFunc(model.layers, func(layer string) bool { return !present[layer] }) {
			continue
		}
		for _, layer := range model.layers {
			found.byLayer[layer] = append(found.byLayer[layer], model)
		}
	}
	return found
}

// likely returns the models that a problem was probably tuned for.
func (b *builtinModels) likely(p paramstore.Problem) []paramstore.Model {
	stored := storedLayerOf(p)
	candidates := b.byLayer[stored.layer]
	// Mixtral has Llama-8B's attention layers, but a format in which only Llama is whole was not tuned for Mixtral.
	whole := slices.DeleteFunc(slices.Clone(candidates), func(c builtinModel) bool { return b.lacksALayer(c, stored) })
	if len(whole) > 0 {
		candidates = whole
	}
	// Only their activations tell apart models with the very same layers, such as Llama-8B and Mistral-7B.
	act := p.Values["act"]
	var models []paramstore.Model
	for _, c := range candidates {
		hasBetterTwin := slices.ContainsFunc(candidates, func(twin builtinModel) bool { return twin.Hash == c.Hash && twin.act == act })
		if c.act == act || !hasBetterTwin {
			models = append(models, c.Model)
		}
	}
	return models
}

func (b *builtinModels) lacksALayer(model builtinModel, like storedLayer) bool {
	return slices.ContainsFunc(model.layers, func(layer string) bool {
		return !b.stored[storedLayer{layer: layer, card: like.card, setting: like.setting}]
	})
}
