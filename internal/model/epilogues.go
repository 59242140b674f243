package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// epilogue returns the bias and the gate that the target leaves to a weight's kernel. vLLM's own modules
// apply those of its linear layers.
func (c *conversion) epilogue(w architecture.Weight, attributes rules.Values) (bias bool, gate string) {
	if c.Unfused || c.Target == "" || c.Target == forVLLM && w.Experts == 0 {
		return false, ""
	}
	// NVFP4's gate and up may each have a global scale, which PyTorch must apply first.
	if attributes["format"] == "nvfp4" {
		return w.Bias, ""
	}
	// A layer that is named after its path is not joined with any other.
	hasRole := slices.Contains([]string{"mlp", "shared", "experts"}, strings.Split(w.Role().Name, "_")[0])
	if !hasRole || w.Experts > 0 && !w.IsRouted() {
		return w.Bias, ""
	}
	return w.Bias, w.Gate
}

// joinsInTransformers reports whether from_pretrained runs these layers as one: q, k and v, or the two inputs of a gate.
func joinsInTransformers(parts []layer) bool {
	first := parts[0]
	// The config does not say whether such parts have the same global scale, or the same order.
	if first.attributes["format"] == "nvfp4" || first.attributes["act_order"] == true {
		return false
	}
	if slices.ContainsFunc(parts, func(part layer) bool { return part.bias != first.bias }) {
		return false
	}
	return first.gate != "" || parts[len(parts)-1].name == "v"
}

// addRounded lists each shape a second time for the large batches, with the act_quant that was asked for.
func (c *conversion) addRounded(file *shapesFile, gemm *rules.Rules) error {
	if c.ActQuant == "" {
		return nil
	}
	actQuant, err := gemm.Value("act_quant", c.ActQuant)
	if err != nil || actQuant == "none" {
		return err
	}
	largeBatch := config.Loaders.LargeBatch
	if c.Listed != nil && c.Listed.ActQuantFrom != nil {
		largeBatch = *c.Listed.ActQuantFrom
	}
	large := slices.DeleteFunc(slices.Clone(c.batches()), func(batch int64) bool { return batch < largeBatch })
	if len(large) == 0 {
		return input.Errorf("--act-quant is for batches of %d or more: give --for, or such a --batch", largeBatch)
	}
	var rounded []shape
	var refusal error
	for _, s := range file.shapes {
		s.sizes = maps.Clone(s.sizes)
		s.sizes["act_quant"] = actQuant
		s.batches = large
		if refusal = c.checkShape(s); refusal != nil {
			c.note("keeps 16-bit activations: %v", refusal)
			continue
		}
		rounded = append(rounded, s)
	}
	if len(rounded) == 0 {
		return refusal
	}
	file.shapes = append(file.shapes, rounded...)
	return nil
}
