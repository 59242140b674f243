package hfconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// family is an architecture that needs no Python. A test holds each to what transformers builds.
type family struct {
	name         string // of its shapes file
	defaults     sizes  // what transformers assumes where a config is silent
	hasExperts   bool
	joinedGateUp bool // gate and up are built as one layer
	biases       biases
}

// biases says which of attention's layers have one.
type biases struct {
	key       string // of the config; without one, byDefault holds
	byDefault bool
	output    bool // it follows q, k and v
}

const (
	kvHeadsKey = "num_key_value_heads"
	headDimKey = "head_dim"
)

var (
	optionalBiases = biases{key: "attention_bias", output: true}
	qwen2Biases    = biases{byDefault: true}
	glmBiases      = biases{key: "attention_bias", byDefault: true}
)

var families = map[string]family{
	"llama":      {name: "llama", biases: optionalBiases},
	"mistral":    {name: "mistral", defaults: sizes{kvHeadsKey: 8}},
	"ministral":  {name: "mistral", defaults: sizes{kvHeadsKey: 8}},
	"ministral3": {name: "mistral", defaults: sizes{kvHeadsKey: 8, headDimKey: 128}},
	"mixtral":    {name: "mixtral", defaults: sizes{kvHeadsKey: 8}, hasExperts: true},

	"qwen2":        {name: "qwen2", defaults: sizes{kvHeadsKey: 32}, biases: qwen2Biases},
	"qwen2_vl":     {name: "qwen2", defaults: sizes{kvHeadsKey: 8}, biases: qwen2Biases},
	"qwen2_5_vl":   {name: "qwen2", defaults: sizes{kvHeadsKey: 8}, biases: qwen2Biases},
	"qwen2_moe":    {name: "qwen2_moe", defaults: sizes{kvHeadsKey: 16, sharedWidthKey: 5632}, hasExperts: true, biases: biases{key: "qkv_bias", byDefault: true}},
	"qwen3":        {name: "qwen3", defaults: sizes{kvHeadsKey: 32, headDimKey: 128}, biases: optionalBiases},
	"qwen3_vl":     {name: "qwen3", defaults: sizes{kvHeadsKey: 32, headDimKey: 128}, biases: optionalBiases},
	"qwen3_moe":    {name: "qwen3_moe", defaults: sizes{kvHeadsKey: 4}, hasExperts: true, biases: optionalBiases},
	"qwen3_vl_moe": {name: "qwen3_moe", defaults: sizes{kvHeadsKey: 16}, hasExperts: true, biases: optionalBiases},

	"gemma":  {name: "gemma", defaults: sizes{kvHeadsKey: 16, headDimKey: 256}, biases: optionalBiases},
	"gemma2": {name: "gemma2", defaults: sizes{kvHeadsKey: 4, headDimKey: 256}, biases: optionalBiases},
	"gemma3": {name: "gemma3", defaults: sizes{kvHeadsKey: 4, headDimKey: 256}, biases: optionalBiases},

	"glm":       {name: "glm", defaults: sizes{kvHeadsKey: 2, headDimKey: 128}, joinedGateUp: true, biases: glmBiases},
	"glm4":      {name: "glm4", defaults: sizes{kvHeadsKey: 2, headDimKey: 128}, joinedGateUp: true, biases: glmBiases},
	"glm4v":     {name: "glm4", defaults: sizes{kvHeadsKey: 2}, joinedGateUp: true, biases: qwen2Biases},
	"glm4_moe":  {name: "glm4_moe", defaults: glm4MoEDefaults, hasExperts: true, biases: biases{key: "attention_bias"}},
	"glm4v_moe": {name: "glm4_moe", defaults: glm4MoEDefaults, hasExperts: true, biases: glmBiases},
	"chatglm":   {name: "chatglm"},

	"gpt_oss": {name: "gpt_oss", defaults: sizes{kvHeadsKey: 8, headDimKey: 64}, hasExperts: true, biases: biases{key: "attention_bias", byDefault: true, output: true}},
}

var glm4MoEDefaults = sizes{kvHeadsKey: 8, "first_k_dense_replace": 1, "n_shared_experts": 1}

// omittedSizes holds those that transformers leaves out of a text_config when they are its defaults.
var omittedSizes = map[string]sizes{
	"llama":   {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32},
	"mistral": {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32},
	"gemma":   {"hidden_size": 3072, "intermediate_size": 24576, "num_hidden_layers": 28, "num_attention_heads": 16},
	"gemma2":  {"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8},
	"gemma3":  {"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8},
}

// family looks the language model up in the table, and gives its section that family's defaults.
func (c *checkpoint) family() (family, bool) {
	for name, f := range families {
		if !c.isType(name) {
			continue
		}
		c.text.defaults = sizes{}
		maps.Copy(c.text.defaults, f.defaults)
		if c.multimodal() {
			maps.Copy(c.text.defaults, omittedSizes[name])
		}
		return f, true
	}
	return family{}, false
}

// familyModel lists the weights of a model that is in the table.
func (c *checkpoint) familyModel(f family) (model, error) {
	hidden := c.text.size(0, "hidden_size")
	blocks := c.blockCount()
	heads := c.attentionHeads(f, hidden)
	m := model{Type: f.name, Heads: heads.query}
	for i := range blocks {
		b := c.newBlock(i, hidden)
		switch {
		case f.name == "chatglm":
			b.addChatGLM(heads)
		case f.hasExperts && c.blockHasExperts(i):
			b.addAttention(heads, f.biases)
			b.addMixtureOfExperts()
		default:
			b.addAttention(heads, f.biases)
			b.addMLP("mlp", c.text.size(0, "intermediate_size"), "intermediate_size", f.joinedGateUp)
		}
		b.addEpilogues(f)
		m.Weights = append(m.Weights, b.weights...)
	}
	return m, c.text.err()
}

type attentionHeads struct{ query, keyValue, size int64 }

func (c *checkpoint) attentionHeads(f family, hidden int64) attentionHeads {
	s := c.text
	query := s.size(0, "num_attention_heads")
	heads := attentionHeads{
		query:    query,
		keyValue: s.size(query, kvHeadsKey),
		size:     s.size(max(hidden/query, 1), headDimKey, "kv_channels"),
	}
	if f.name == "chatglm" && s.flag("multi_query_attention", false) {
		heads.keyValue = s.size(1, "multi_query_group_num")
	}
	if heads.query%heads.keyValue != 0 {
		s.keep(s.place(kvHeadsKey).Errorf("%d key-value heads do not divide %d attention heads", heads.keyValue, heads.query))
	}
	return heads
}

// block collects the weights of one block.
type block struct {
	*checkpoint
	index   int64
	name    string
	hidden  int64
	weights []weight
}

func (c *checkpoint) newBlock(index, hidden int64) *block {
	return &block{checkpoint: c, index: index, name: fmt.Sprint("model.layers.", index), hidden: hidden}
}

func (b *block) add(w weight) {
	w.Block = b.name
	b.weights = append(b.weights, w)
}

func (b *block) addAttention(heads attentionHeads, biases biases) {
	bias := biases.byDefault
	if biases.key != "" {
		bias = b.text.flag(biases.key, bias)
	}
	query := heads.query * heads.size
	keyValue := heads.keyValue * heads.size
	b.add(weight{Path: "self_attn.q_proj", N: query, K: b.hidden, HeadSize: heads.size, Bias: bias})
	b.add(weight{Path: "self_attn.k_proj", N: keyValue, K: b.hidden, HeadSize: heads.size, Bias: bias})
	b.add(weight{Path: "self_attn.v_proj", N: keyValue, K: b.hidden, HeadSize: heads.size, Bias: bias})
	b.add(weight{Path: "self_attn.o_proj", N: b.hidden, K: query, HeadSize: heads.size, Bias: bias && biases.output})
}

func (b *block) addMLP(path string, width int64, widthKey string, joinedGateUp bool) {
	if joinedGateUp {
		b.add(weight{Path: path + ".gate_up_proj", N: 2 * width, K: b.hidden, widthKey: widthKey})
	} else {
		b.add(weight{Path: path + ".gate_proj", N: width, K: b.hidden, widthKey: widthKey})
		b.add(weight{Path: path + ".up_proj", N: width, K: b.hidden, widthKey: widthKey})
	}
	b.add(weight{Path: path + ".down_proj", N: b.hidden, K: width, widthKey: widthKey})
}

// kernelGates gives the kernels' name for each activation of transformers that they have.
var kernelGates = map[string]string{"silu": "silu", "swish": "silu", "gelu_pytorch_tanh": "gelu_tanh", "gelu_new": "gelu_tanh"}

// addEpilogues gives the block's feed-forward weights their biases and their gate.
func (b *block) addEpilogues(f family) {
	gate := kernelGates[cmp.Or(b.text.word("hidden_act"), "silu")]
	switch f.name {
	case "gemma": // its first configs say gelu, and mean the approximation
		if name := b.text.word("hidden_act"); name == "" || name == "gelu" {
			gate = "gelu_tanh"
		}
	case "gemma2", "gemma3":
		gate = kernelGates[cmp.Or(b.text.word("hidden_activation"), "gelu_pytorch_tanh")]
	case "gpt_oss":
		gate = "swiglu_oai"
	}
	bias := f.name == "gpt_oss" || f.name == "llama" && b.text.flag("mlp_bias", false)
	for i, w := range b.weights {
		if strings.HasPrefix(w.Path, "mlp.") {
			b.weights[i].Bias = bias
		}
		if slices.Contains([]string{"gate_proj", "up_proj", "gate_up_proj"}, leaf(w.Path)) {
			b.weights[i].Gate = gate
		}
	}
}

// addChatGLM follows the code that comes with those checkpoints, since transformers has none.
func (b *block) addChatGLM(heads attentionHeads) {
	b.name = fmt.Sprint("transformer.encoder.layers.", b.index)
	widthKey, _ := b.text.find("intermediate_size", "ffn_hidden_size")
	width := b.text.size(0, widthKey)
	allHeads := heads.query + 2*heads.keyValue
	b.add(weight{Path: "self_attention.query_key_value", N: allHeads * heads.size, K: b.hidden, HeadSize: heads.size})
	b.add(weight{Path: "self_attention.dense", N: b.hidden, K: heads.query * heads.size, HeadSize: heads.size})
	b.add(weight{Path: "mlp.dense_h_to_4h", N: 2 * width, K: b.hidden, widthKey: widthKey})
	b.add(weight{Path: "mlp.dense_4h_to_h", N: b.hidden, K: width, widthKey: widthKey})
}
