package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/model/quantization"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// translation returns the attributes with which a kernel runs weights of some scheme. It returns nil
// for weights that the kernel has nothing to do with.
type translation func(quantization.Scheme) (rules.Values, error)

// formats returns each weight's canonical attributes: the checkpoint's, under the caller's choices.
func (c *conversion) formats(weights []architecture.Weight, kernel *rules.Rules, translate translation) ([]rules.Values, error) {
	if _, err := kernel.Canonical(c.Attributes); err != nil {
		return nil, err
	}
	formats, err := c.storedFormats(weights, translate)
	if c.Attributes["format"] != nil {
		name, _ := kernel.Value("format", c.Attributes["format"]) // checked above
		formats = reformatted(formats, name)
	} else if err != nil {
		return nil, err
	}
	for i, stored := range formats {
		if stored == nil {
			continue
		}
		attributes := maps.Clone(stored)
		if len(stored) == 0 && !c.forEngineMoE() {
			attributes = c.defaultRounding(kernel)
		}
		if c.Target != "" {
			attributes["act"] = c.Activations()
		}
		maps.Copy(attributes, c.Attributes)
		if group, _ := kernel.Value("group", attributes["group"]); group != stored["group"] { // it is rounded again
			attributes = byRow(attributes)
		}
		formats[i], err = kernel.Canonical(attributes)
		if err != nil {
			return nil, input.Errorf("%s: %s: %w", c.Path, weights[i].Name(), err)
		}
	}
	return formats, nil
}

// defaultRounding returns the format and the group that the loaders round a 16-bit weight to.
func (c *conversion) defaultRounding(gemm *rules.Rules) rules.Values {
	format := config.Loaders.DefaultFormat
	if asked, err := gemm.Value("format", c.Attributes["format"]); err == nil {
		format = asked.(string)
	}
	return rules.Values{"format": format, "group": config.Loaders.DefaultGroups[format]}
}

// storedFormats returns what the checkpoint gives each weight, and the first reason why it cannot
// for one. Such a weight's attributes are nil.
func (c *conversion) storedFormats(weights []architecture.Weight, translate translation) ([]rules.Values, error) {
	formats := make([]rules.Values, len(weights))
	q, err := quantization.Read(c.File)
	if err != nil {
		return formats, err
	}
	if q == nil { // the weights are yet to be quantised
		for i := range formats {
			formats[i] = rules.Values{}
		}
		return formats, nil
	}
	for i, w := range weights {
		attributes, refusal := translate(q.SchemeOf(w.Parts(c.Multimodal())))
		if refusal != nil && err == nil {
			err = q.At.Errorf("%s (%s): %w; choose one with --format", w.Role().Name, w.Name(), refusal)
		}
		formats[i] = attributes
	}
	return formats, cmp.Or(q.Err(), err)
}

// reformatted gives every weight one format. Weights that are stored in it keep their groups and zero
// points, and the others take those of the first such. If there is none, all are quantised afresh.
func reformatted(stored []rules.Values, format any) []rules.Values {
	isKept := func(attributes rules.Values) bool { return attributes["format"] == format }
	usual := rules.Values{}
	if i := slices.IndexFunc(stored, isKept); i >= 0 {
		usual = byRow(stored[i])
	}
	formats := slices.Clone(stored)
	for i, attributes := range stored {
		if !isKept(attributes) {
			formats[i] = usual
		}
	}
	return formats
}
