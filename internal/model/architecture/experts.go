package architecture

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/config"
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

func expertLayoutOf(c *config.File) expertLayout {
	for name, layout := range expertLayouts {
		if c.IsType(name) {
			return layout
		}
	}
	return expertLayout{}
}

func expertWidthKey(c *config.File) string {
	if expertLayoutOf(c).widthIsIntermediateSize {
		return "intermediate_size"
	}
	key, _ := c.Text.Find(expertWidthKeys...)
	return key
}

// KeysDescribeExperts reports whether the config's keys leave no doubt about its experts.
func KeysDescribeExperts(c *config.File) bool {
	for _, keys := range [][]string{expertCountKeys, topKKeys, {expertWidthKey(c)}, {"hidden_size"}} {
		if _, n := c.Text.Find(keys...); n.Absent() || n.IsList() {
			return false
		}
	}
	// Experts with a squared ReLU mostly have no gate, and no key says so.
	squared := strings.Contains(c.Text.Word("mlp_hidden_act", "hidden_act"), "relu2")
	return !squared || expertLayoutOf(c).ungated
}

// ExpertsModel lists only the experts of a model, from the keys of its config.
func ExpertsModel(c *config.File) (Model, error) {
	hidden := c.Text.Size(0, "hidden_size")
	blocks := int64(len(blockKinds(c)))
	if blocks == 0 {
		blocks = c.BlockCount()
	}
	m := Model{Type: c.ModelType}
	for i := range min(blocks, config.MaxBlocks) {
		if blockHasExperts(c, i) {
			b := newBlock(c, i, hidden)
			b.addMixtureOfExperts()
			m.Weights = append(m.Weights, b.weights...)
		}
	}
	return m, c.Text.Err()
}

// blockKinds returns, if the config lists its blocks' kinds, whether each has experts.
func blockKinds(c *config.File) []bool {
	var kinds []string
	switch s := c.Text; {
	case s.Has("mlp_layer_types"):
		kinds = s.Texts("mlp_layer_types")
	case s.Has("hybrid_override_pattern"):
		kinds = strings.Split(s.Word("hybrid_override_pattern"), "")
	case s.Keys["moe_layer_freq"].IsList():
		kinds = s.Texts("moe_layer_freq")
	case slices.Contains(s.Texts("layers_block_type"), "moe"):
		kinds = s.Texts("layers_block_type")
	}
	hasExperts := make([]bool, len(kinds))
	for i, kind := range kinds {
		hasExperts[i] = kind == "sparse" || kind == "e" || kind == "1" || strings.HasSuffix(kind, "moe")
	}
	return hasExperts
}

// blockHasExperts reads whichever of the many ways to say so a config has.
func blockHasExperts(c *config.File, i int64) bool {
	s := c.Text
	if kinds := blockKinds(c); i < int64(len(kinds)) {
		return kinds[i]
	}
	if s.Has("moe_layers") {
		return slices.Contains(s.Numbers("moe_layers"), i)
	}
	if s.Has("expert_layer_period") {
		return i%s.Size(0, "expert_layer_period") == s.Optional("expert_layer_offset")
	}
	first := s.Optional("first_k_dense_replace", "num_dense_layers", "moe_layer_start_index")
	if i < first || slices.Contains(s.Numbers("mlp_only_layers"), i) {
		return false
	}
	// A frequency counts blocks from 0, and a step counts them from 1.
	frequency := s.Size(1, "moe_layer_freq")
	step := s.Size(1, "decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval")
	return i%frequency == 0 && (i+1)%step == 0
}

// addMixtureOfExperts adds a block's shared expert, if it has one, and its routed ones.
func (b *block) addMixtureOfExperts() {
	s := b.Text
	widthKey := expertWidthKey(b.File)
	width := s.Size(0, widthKey)
	if shared := s.Optional(sharedWidthKey); shared > 0 {
		b.addMLP("mlp.shared_expert", shared, sharedWidthKey, false)
	} else if count := s.Optional("n_shared_experts"); count > 0 {
		b.addMLP("mlp.shared_experts", count*width, widthKey, false)
	}

	layout := expertLayoutOf(b.File)
	read := cmp.Or(s.Optional(latentSizeKeys...), b.hidden)
	up := Weight{
		Path:     layout.module() + ".gate_up_proj",
		Stored:   layout.stored(b.index, "gate_proj", "up_proj"),
		N:        2 * width,
		K:        read,
		Experts:  s.Size(0, expertCountKeys...),
		TopK:     s.Size(0, topKKeys...),
		WidthKey: widthKey,
	}
	if layout.ungated {
		up.Path = layout.module() + ".up_proj"
		up.Stored = layout.stored(b.index, "up_proj")
		up.N = width
	}
	b.add(up)
	b.add(Weight{
		Path:     layout.module() + ".down_proj",
		Stored:   layout.stored(b.index, "down_proj"),
		N:        read,
		K:        width,
		Experts:  up.Experts,
		TopK:     up.TopK,
		Down:     true,
		WidthKey: widthKey,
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
