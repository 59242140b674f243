package model

import (
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// epilogue returns the bias and the gate that the target leaves to a weight's kernel. vLLM's own modules
// add the biases of its linear layers, and so apply a gate that comes after one.
func (c *conversion) epilogue(w architecture.Weight, attributes rules.Values) (bias bool, gate string) {
	if c.Unfused || c.Target == "" || c.Target == forVLLM && w.Experts == 0 && w.Bias {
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
