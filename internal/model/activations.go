package model

import (
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// addRounded lists the large batches with 8-bit activations: those that were asked for,
// or else those that the checkpoint declares.
func (c *conversion) addRounded(file *shapesFile, gemm *rules.Rules) error {
	if c.ActQuant == "" {
		c.addDeclared(file)
		return nil
	}
	actQuant, err := gemm.Value("act_quant", c.ActQuant)
	if err != nil || actQuant == "none" {
		return err
	}
	if !slices.ContainsFunc(c.batches(), c.isLarge) {
		return input.Errorf("--act-quant is for batches of %d or more: give --for, or such a --batch", c.leastRounded())
	}
	var refusal error
	count := len(file.shapes)
	for i := range count {
		if refusal = c.round(file, i, actQuant, c.servingCards()); refusal != nil {
			c.note("keeps 16-bit activations: %v", refusal)
		}
	}
	if len(file.shapes) == count {
		return refusal
	}
	return nil
}

// addDeclared passes over the shapes that cannot take such activations, or gain nothing by them on the cards at hand.
func (c *conversion) addDeclared(file *shapesFile) {
	if len(c.declared) == 0 || !slices.ContainsFunc(c.batches(), c.isLarge) {
		return
	}
	cards := c.servingCards()
	if cards == nil && c.Cards != nil {
		cards = c.Cards()
	}
	for i, s := range file.shapes {
		actQuant, isDeclared := c.declared[rules.Spell(s.attributes["format"])]
		if !isDeclared {
			continue
		}
		if refusal := c.round(file, i, actQuant, cards); refusal != nil {
			c.note("keeps 16-bit activations: %v", refusal)
		}
	}
}

// round adds a shape's twin, unless its kernel refuses that on every one of the cards.
func (c *conversion) round(file *shapesFile, index int, actQuant any, cards []gpus.Spec) error {
	twin := file.shapes[index]
	twin.sizes = maps.Clone(twin.sizes)
	twin.sizes["act_quant"] = actQuant
	// A W4A8 checkpoint is made for CUTLASS's kernel, which folds too.
	if c.ActQuant == "" && actQuant == "fp8" && twin.attributes["format"] == "int4" && twin.attributes["group"] != nil {
		twin.sizes["fold_scales"] = true
	}
	batches := twin.batches
	if batches == nil {
		batches = c.batches()
	}
	small := slices.DeleteFunc(slices.Clone(batches), c.isLarge)
	twin.batches = slices.DeleteFunc(slices.Clone(batches), func(batch int64) bool { return !c.isLarge(batch) })
	if len(twin.batches) == 0 {
		return nil
	}
	if err := c.checkShape(twin); err != nil {
		return err
	}
	if err := c.checkCards(twin, cards); err != nil {
		return err
	}
	// A loader's defaults never ask for the large batches in 16 bits, nor does the one start that a bundle is made for.
	if (c.ActQuant == "" || c.servingCards() != nil) && len(small) > 0 {
		file.shapes[index].batches = small
	}
	file.shapes = append(file.shapes, twin)
	return nil
}

// checkCards takes a shape that checkShape has passed.
func (c *conversion) checkCards(s shape, cards []gpus.Spec) (refusal error) {
	kernel := c.kernels[s.kernel].Rules
	problem := s.problem()
	problem["m"] = s.batches[0]
	problem, _ = kernel.Problem(problem)
	for _, card := range cards {
		err := kernel.Supports(problem, &card)
		if err == nil {
			return nil
		}
		refusal = input.Errorf("on the %s, %w", card.Name, err)
	}
	return refusal
}

// leastRounded is the least batch that gets 8-bit activations.
func (c *conversion) leastRounded() int64 {
	switch {
	case c.Listed != nil:
		return c.Listed.ActQuantFrom
	case c.ActQuant == "":
		return config.Loaders.DeclaredLargeBatch
	}
	return config.Loaders.LargeBatch
}

func (c *conversion) isLarge(batch int64) bool { return batch >= c.leastRounded() }

// servingCards returns the card of the server that has listed the model, or nil.
func (c *conversion) servingCards() []gpus.Spec {
	if c.Listed == nil || c.Listed.Serving == nil {
		return nil
	}
	return []gpus.Spec{c.Listed.Serving.Card}
}
