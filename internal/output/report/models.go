package report

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// builtinModels guesses which built-in shapes files a problem came from.
// A param map names no model, and nor does a store of release 0.1.0.
// It goes by shapes, since a problem that several models share keeps only the last one's name.
type builtinModels struct {
	byShape map[string][]builtinLayer
	stored  map[storedLayer]bool
}

// builtinLayer is a layer of a built-in shapes file.
type builtinLayer struct {
	paramstore.Use
	modelShapes []string
	act         any // the type of the file's activations
}

// storedLayer is a shape on one card, in one format and at one batch size.
type storedLayer struct{ shape, card, setting string }

func storedLayerOf(p paramstore.Problem) storedLayer {
	setting := only(p.Values, "m", "format", "group", "block_rows", "act", "act_quant", "fold_scales")
	return storedLayer{shape: shapeOf(p.Key.Kernel, p.Values), card: p.GPU.Name, setting: setting.String()}
}

// shapeOf is the same text for a built-in kernel's layer in any format and at any batch size.
func shapeOf(kernel string, problem rules.Values) string {
	return fmt.Sprint(kernel, " ", only(problem, "n", "k", "experts", "top_k", "mode", "gate", "pass"))
}

func only(values rules.Values, names ...string) rules.Values {
	kept := rules.Values{}
	for _, name := range names {
		if value, ok := values[name]; ok {
			kept[name] = value
		}
	}
	return kept
}

// findBuiltinModels takes the files whose layers are all among some problems.
func findBuiltinModels(problems []paramstore.Problem) *builtinModels {
	found := &builtinModels{byShape: map[string][]builtinLayer{}, stored: map[storedLayer]bool{}}
	present := map[string]bool{}
	for _, p := range problems {
		stored := storedLayerOf(p)
		found.stored[stored] = true
		present[stored.shape] = true
	}
	for _, name := range shapes.Builtins() {
		file, err := shapes.LoadBuiltin(name)
		if err != nil {
			panic(err) // they are part of the program
		}
		uses := usesByShape(file)
		modelShapes := slices.Collect(maps.Keys(uses))
		if slices.ContainsFunc(modelShapes, func(shape string) bool { return !present[shape] }) {
			continue
		}
		for shape, use := range uses {
			layer := builtinLayer{Use: use, modelShapes: modelShapes, act: file.Jobs[0].Problem["act"]}
			found.byShape[shape] = append(found.byShape[shape], layer)
		}
	}
	return found
}

func usesByShape(file *shapes.File) map[string]paramstore.Use {
	model := file.Model()
	uses := map[string]paramstore.Use{}
	for _, job := range file.Jobs {
		uses[shapeOf(job.Kernel.Name, job.Problem)] = paramstore.Use{Model: model, Layer: job.Name, Count: job.Count}
	}
	return uses
}

// likely returns the layers that a problem was probably tuned for.
func (b *builtinModels) likely(p paramstore.Problem) []paramstore.Use {
	candidates := b.ofFullestModels(p)
	// Only their activations tell apart models with the very same layers, such as Llama-8B and Mistral-7B.
	act := p.Values["act"]
	var uses []paramstore.Use
	for _, layer := range candidates {
		isBetterTwin := func(twin builtinLayer) bool { return twin.Model.Hash == layer.Model.Hash && twin.act == act }
		if layer.act == act || !slices.ContainsFunc(candidates, isBetterTwin) {
			uses = append(uses, layer.Use)
		}
	}
	return uses
}

// ofFullestModels returns the layers that a problem may be, in the models that lack the fewest.
// Mixtral has Llama-8B's attention layers, but a format that has more of Llama was not tuned for Mixtral.
func (b *builtinModels) ofFullestModels(p paramstore.Problem) []builtinLayer {
	stored := storedLayerOf(p)
	byLacking := map[int][]builtinLayer{}
	fewest := math.MaxInt
	for _, layer := range b.byShape[stored.shape] {
		lacking := b.lacking(layer, stored)
		// A shape alone is weak evidence of a model that is not all there.
		if lacking == 0 || layer.Layer == p.Name && layer.Count == p.Count {
			byLacking[lacking] = append(byLacking[lacking], layer)
			fewest = min(fewest, lacking)
		}
	}
	return byLacking[fewest]
}

// lacking counts the layers of a layer's model that are not stored on the same card, in the same format and at the same batch size.
func (b *builtinModels) lacking(layer builtinLayer, like storedLayer) int {
	return len(where(layer.modelShapes, func(shape string) bool {
		return !b.stored[storedLayer{shape: shape, card: like.card, setting: like.setting}]
	}))
}
