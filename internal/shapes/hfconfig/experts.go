package hfconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The names that configs have for the sizes of a mixture of experts. With these the engines' kernels
// can be tuned for models that transformers lacks.
var (
	expertCountKeys = []string{"num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"}
	topKKeys        = []string{"num_experts_per_tok", "num_experts_per_token", "top_k_experts", "moe_top_k", "moe_topk", "moe_k"}
	expertWidthKeys = []string{"moe_intermediate_size", "expert_intermediate_size"}
	// Experts of a latent mixture read and write a projection that is narrower than the hidden size.
	latentSizeKeys = []string{"moe_latent_size", "routed_expert_hidden_size"}
)

const sharedWidthKey = "shared_expert_intermediate_size"

// expertLayout is how a model's experts differ from the usual ones.
type expertLayout struct {
	// In most configs intermediate_size is the dense blocks', so it counts only where that is known.
	widthIsIntermediateSize bool
	ungated                 bool
	numbered                bool   // the projections are stored as w1, w3 and w2
	blocks                  string // the checkpoint's list of blocks; by default model.layers
	built                   string // where transformers keeps a block's experts; by default mlp.experts
	saved                   string // where the checkpoint does; by default the same
}

var likeMixtral = expertLayout{widthIsIntermediateSize: true, numbered: true, saved: "block_sparse_moe.experts"}

var expertLayouts = map[string]expertLayout{
	"mixtral":     likeMixtral,
	"phimoe":      likeMixtral,
	"minimax":     likeMixtral,
	"minimax_m2":  likeMixtral,
	"gpt_oss":     {widthIsIntermediateSize: true},
	"olmoe":       {widthIsIntermediateSize: true},
	"llama4":      {widthIsIntermediateSize: true, built: "feed_forward.experts"},
	"jamba":       {widthIsIntermediateSize: true, built: "feed_forward.experts"},
	"lfm2_moe":    {numbered: true, built: "feed_forward.experts"},
	"kimi_linear": {numbered: true, saved: "block_sparse_moe.experts"},
	"deepseek_v4": {numbered: true, saved: "ffn.experts"},
	"gemma4":      {built: "experts"},
	"nemotron_h":  {ungated: true, blocks: "backbone.layers", built: "mixer.experts"},
}

func (c *checkpoint) expertLayout() expertLayout {
	for name, layout := range expertLayouts {
		if c.isType(name) {
			return layout
		}
	}
	return expertLayout{}
}

func (c *checkpoint) expertWidthKey() string {
	if c.expertLayout().widthIsIntermediateSize {
		return "intermediate_size"
	}
	key, _ := c.text.find(expertWidthKeys...)
	return key
}

// keysDescribeExperts reports whether the config's keys leave no doubt about its experts.
func (c *checkpoint) keysDescribeExperts() bool {
	for _, keys := range [][]string{expertCountKeys, topKKeys, {c.expertWidthKey()}, {"hidden_size"}} {
		if _, n := c.text.find(keys...); n.Absent() || n.IsList() {
			return false
		}
	}
	// Experts with a squared ReLU mostly have no gate, and no key says so.
	squared := strings.Contains(c.text.word("mlp_hidden_act", "hidden_act"), "relu2")
	return !squared || c.expertLayout().ungated
}

// expertsModel lists only the experts of a model, from the keys of its config.
func (c *checkpoint) expertsModel() (model, error) {
	hidden := c.text.size(0, "hidden_size")
	blocks := int64(len(c.blockKinds()))
	if blocks == 0 {
		blocks = c.blockCount()
	}
	m := model{Type: c.modelType}
	for i := range min(blocks, maxBlocks) {
		if c.blockHasExperts(i) {
			b := c.newBlock(i, hidden)
			b.addMixtureOfExperts()
			m.Weights = append(m.Weights, b.weights...)
		}
	}
	return m, c.text.err()
}

// blockKinds returns, if the config lists its blocks' kinds, whether each has experts.
func (c *checkpoint) blockKinds() []bool {
	var kinds []string
	switch s := c.text; {
	case s.has("mlp_layer_types"):
		kinds = s.texts("mlp_layer_types")
	case s.has("hybrid_override_pattern"):
		kinds = strings.Split(s.word("hybrid_override_pattern"), "")
	case s.keys["moe_layer_freq"].IsList():
		kinds = s.texts("moe_layer_freq")
	case slices.Contains(s.texts("layers_block_type"), "moe"):
		kinds = s.texts("layers_block_type")
	}
	hasExperts := make([]bool, len(kinds))
	for i, kind := range kinds {
		hasExperts[i] = kind == "sparse" || kind == "e" || kind == "1" || strings.HasSuffix(kind, "moe")
	}
	return hasExperts
}

// blockHasExperts reads whichever of the many ways to say so a config has.
func (c *checkpoint) blockHasExperts(i int64) bool {
	s := c.text
	if kinds := c.blockKinds(); i < int64(len(kinds)) {
		return kinds[i]
	}
	if s.has("moe_layers") {
		return slices.Contains(s.numbers("moe_layers"), i)
	}
	if s.has("expert_layer_period") {
		return i%s.size(0, "expert_layer_period") == s.optional("expert_layer_offset")
	}
	first := s.optional("first_k_dense_replace", "num_dense_layers", "moe_layer_start_index")
	if i < first || slices.Contains(s.numbers("mlp_only_layers"), i) {
		return false
	}
	// A frequency counts blocks from 0, and a step counts them from 1.
	frequency := s.size(1, "moe_layer_freq")
	step := s.size(1, "decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval")
	return i%frequency == 0 && (i+1)%step == 0
}

// addMixtureOfExperts adds a block's shared expert, if it has one, and its routed ones.
func (b *block) addMixtureOfExperts() {
	s := b.text
	widthKey := b.expertWidthKey()
	width := s.size(0, widthKey)
	if shared := s.optional(sharedWidthKey); shared > 0 {
		b.addMLP("mlp.shared_expert", shared, sharedWidthKey, false)
	} else if count := s.optional("n_shared_experts"); count > 0 {
		b.addMLP("mlp.shared_experts", count*width, widthKey, false)
	}

	layout := b.expertLayout()
	read := cmp.Or(s.optional(latentSizeKeys...), b.hidden)
	up := weight{
		Path:     layout.module() + ".gate_up_proj",
		Stored:   layout.stored(b.index, "gate_proj", "up_proj"),
		N:        2 * width,
		K:        read,
		Experts:  s.size(0, expertCountKeys...),
		TopK:     s.size(0, topKKeys...),
		widthKey: widthKey,
	}
	if layout.ungated {
		up.Path = layout.module() + ".up_proj"
		up.Stored = layout.stored(b.index, "up_proj")
		up.N = width
	}
	b.add(up)
	b.add(weight{
		Path:     layout.module() + ".down_proj",
		Stored:   layout.stored(b.index, "down_proj"),
		N:        read,
		K:        width,
		Experts:  up.Experts,
		TopK:     up.TopK,
		Down:     true,
		widthKey: widthKey,
	})
}

func (l expertLayout) module() string { return cmp.Or(l.built, "mlp.experts") }

var projectionNumbers = map[string]string{"gate_proj": "w1", "down_proj": "w2", "up_proj": "w3"}

// stored returns the checkpoint's names for some projections of a block's first expert.
func (l expertLayout) stored(block int64, projections ...string) []string {
	firstExpert := fmt.Sprintf("%s.%d.%s.0", cmp.Or(l.blocks, "model.layers"), block, cmp.Or(l.saved, l.module()))
	var names []string
	for _, projection := range projections {
		if l.numbered {
			projection = projectionNumbers[projection]
		}
		names = append(names, firstExpert+"."+projection)
	}
	return names
}
