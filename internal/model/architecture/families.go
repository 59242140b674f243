package architecture

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/config"
)

// family is an architecture that needs no Python. A test holds each to what transformers builds.
type family struct {
	Name         string       // of its shapes file
	defaults     config.Sizes // what transformers assumes where a config is silent
	HasExperts   bool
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

// Families are the architectures that need no Python, by their model_type. The table is frozen.
var Families = map[string]family{
	"llama":      {Name: "llama", biases: optionalBiases},
	"mistral":    {Name: "mistral", defaults: config.Sizes{kvHeadsKey: 8}},
	"ministral":  {Name: "mistral", defaults: config.Sizes{kvHeadsKey: 8}},
	"ministral3": {Name: "mistral", defaults: config.Sizes{kvHeadsKey: 8, headDimKey: 128}},
	"mixtral":    {Name: "mixtral", defaults: config.Sizes{kvHeadsKey: 8}, HasExperts: true},

	"qwen2":        {Name: "qwen2", defaults: config.Sizes{kvHeadsKey: 32}, biases: qwen2Biases},
	"qwen2_vl":     {Name: "qwen2", defaults: config.Sizes{kvHeadsKey: 8}, biases: qwen2Biases},
	"qwen2_5_vl":   {Name: "qwen2", defaults: config.Sizes{kvHeadsKey: 8}, biases: qwen2Biases},
	"qwen2_moe":    {Name: "qwen2_moe", defaults: config.Sizes{kvHeadsKey: 16, sharedWidthKey: 5632}, HasExperts: true, biases: biases{key: "qkv_bias", byDefault: true}},
	"qwen3":        {Name: "qwen3", defaults: config.Sizes{kvHeadsKey: 32, headDimKey: 128}, biases: optionalBiases},
	"qwen3_vl":     {Name: "qwen3", defaults: config.Sizes{kvHeadsKey: 32, headDimKey: 128}, biases: optionalBiases},
	"qwen3_moe":    {Name: "qwen3_moe", defaults: config.Sizes{kvHeadsKey: 4}, HasExperts: true, biases: optionalBiases},
	"qwen3_vl_moe": {Name: "qwen3_moe", defaults: config.Sizes{kvHeadsKey: 16}, HasExperts: true, biases: optionalBiases},

	"gemma":  {Name: "gemma", defaults: config.Sizes{kvHeadsKey: 16, headDimKey: 256}, biases: optionalBiases},
	"gemma2": {Name: "gemma2", defaults: config.Sizes{kvHeadsKey: 4, headDimKey: 256}, biases: optionalBiases},
	"gemma3": {Name: "gemma3", defaults: config.Sizes{kvHeadsKey: 4, headDimKey: 256}, biases: optionalBiases},

	"glm":       {Name: "glm", defaults: config.Sizes{kvHeadsKey: 2, headDimKey: 128}, joinedGateUp: true, biases: glmBiases},
	"glm4":      {Name: "glm4", defaults: config.Sizes{kvHeadsKey: 2, headDimKey: 128}, joinedGateUp: true, biases: glmBiases},
	"glm4v":     {Name: "glm4", defaults: config.Sizes{kvHeadsKey: 2}, joinedGateUp: true, biases: qwen2Biases},
	"glm4_moe":  {Name: "glm4_moe", defaults: glm4MoEDefaults, HasExperts: true, biases: biases{key: "attention_bias"}},
	"glm4v_moe": {Name: "glm4_moe", defaults: glm4MoEDefaults, HasExperts: true, biases: glmBiases},
	"chatglm":   {Name: "chatglm"},

	"gpt_oss": {Name: "gpt_oss", defaults: config.Sizes{kvHeadsKey: 8, headDimKey: 64}, HasExperts: true, biases: biases{key: "attention_bias", byDefault: true, output: true}},
}

var glm4MoEDefaults = config.Sizes{kvHeadsKey: 8, "first_k_dense_replace": 1, "n_shared_experts": 1}

// omittedSizes holds those that transformers leaves out of a text_config when they are its defaults.
var omittedSizes = map[string]config.Sizes{
	"llama":   {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32},
	"mistral": {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32},
	"gemma":   {"hidden_size": 3072, "intermediate_size": 24576, "num_hidden_layers": 28, "num_attention_heads": 16},
	"gemma2":  {"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8},
	"gemma3":  {"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8},
}

// FamilyOf looks the language model up in the table, and gives its section that family's defaults.
func FamilyOf(c *config.File) (family, bool) {
	for name, f := range Families {
		if !c.IsType(name) {
			continue
		}
		c.Text.Defaults = config.Sizes{}
		maps.Copy(c.Text.Defaults, f.defaults)
		if c.Multimodal() {
			maps.Copy(c.Text.Defaults, omittedSizes[name])
		}
		return f, true
	}
	return family{}, false
}

// FamilyModel lists the weights of a model that is in the table.
func FamilyModel(c *config.File, f family) (Model, error) {
	hidden := c.Text.Size(0, "hidden_size")
	blocks := c.BlockCount()
	heads := headsOf(c, f, hidden)
	m := Model{Type: f.Name, Heads: heads.query}
	for i := range blocks {
		b := newBlock(c, i, hidden)
		switch {
		case f.Name == "chatglm":
			b.addChatGLM(heads)
		case f.HasExperts && blockHasExperts(c, i):
			b.addAttention(heads, f.biases)
			b.addMixtureOfExperts()
		default:
			b.addAttention(heads, f.biases)
			b.addMLP("mlp", c.Text.Size(0, "intermediate_size"), "intermediate_size", f.joinedGateUp)
		}
		b.addEpilogues(f)
		m.Weights = append(m.Weights, b.weights...)
	}
	return m, c.Text.Err()
}

type attentionHeads struct{ query, keyValue, size int64 }

func headsOf(c *config.File, f family, hidden int64) attentionHeads {
	s := c.Text
	query := s.Size(0, "num_attention_heads")
	heads := attentionHeads{
		query:    query,
		keyValue: s.Size(query, kvHeadsKey),
		size:     s.Size(max(hidden/query, 1), headDimKey, "kv_channels"),
	}
	if f.Name == "chatglm" && s.Flag("multi_query_attention", false) {
		heads.keyValue = s.Size(1, "multi_query_group_num")
	}
	if heads.query%heads.keyValue != 0 {
		s.Keep(s.Place(kvHeadsKey).Errorf("%d key-value heads do not divide %d attention heads", heads.keyValue, heads.query))
	}
	return heads
}

// block collects the weights of one block.
type block struct {
	*config.File
	index   int64
	name    string
	hidden  int64
	weights []Weight
}

func newBlock(c *config.File, index, hidden int64) *block {
	return &block{File: c, index: index, name: fmt.Sprint("model.layers.", index), hidden: hidden}
}

func (b *block) add(w Weight) {
	w.Block = b.name
	b.weights = append(b.weights, w)
}

func (b *block) addAttention(heads attentionHeads, biases biases) {
	bias := biases.byDefault
	if biases.key != "" {
		bias = b.Text.Flag(biases.key, bias)
	}
	query := heads.query * heads.size
	keyValue := heads.keyValue * heads.size
	b.add(Weight{Path: "self_attn.q_proj", N: query, K: b.hidden, HeadSize: heads.size, Bias: bias})
	b.add(Weight{Path: "self_attn.k_proj", N: keyValue, K: b.hidden, HeadSize: heads.size, Bias: bias})
	b.add(Weight{Path: "self_attn.v_proj", N: keyValue, K: b.hidden, HeadSize: heads.size, Bias: bias})
	b.add(Weight{Path: "self_attn.o_proj", N: b.hidden, K: query, HeadSize: heads.size, Bias: bias && biases.output})
}

func (b *block) addMLP(path string, width int64, widthKey string, joinedGateUp bool) {
	if joinedGateUp {
		b.add(Weight{Path: path + ".gate_up_proj", N: 2 * width, K: b.hidden, WidthKey: widthKey})
	} else {
		b.add(Weight{Path: path + ".gate_proj", N: width, K: b.hidden, WidthKey: widthKey})
		b.add(Weight{Path: path + ".up_proj", N: width, K: b.hidden, WidthKey: widthKey})
	}
	b.add(Weight{Path: path + ".down_proj", N: b.hidden, K: width, WidthKey: widthKey})
}

// kernelGates gives the kernels' name for each activation of transformers that they have.
var kernelGates = map[string]string{"silu": "silu", "swish": "silu", "gelu_pytorch_tanh": "gelu_tanh", "gelu_new": "gelu_tanh"}

// addEpilogues gives the block's feed-forward weights their biases and their gate.
func (b *block) addEpilogues(f family) {
	gate := kernelGates[cmp.Or(b.Text.Word("hidden_act"), "silu")]
	switch f.Name {
	case "gemma": // its first configs say gelu, and mean the approximation
		if name := b.Text.Word("hidden_act"); name == "" || name == "gelu" {
			gate = "gelu_tanh"
		}
	case "gemma2", "gemma3":
		gate = kernelGates[cmp.Or(b.Text.Word("hidden_activation"), "gelu_pytorch_tanh")]
	case "gpt_oss":
		gate = "swiglu_oai"
	}
	bias := f.Name == "gpt_oss" || f.Name == "llama" && b.Text.Flag("mlp_bias", false)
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
	widthKey, _ := b.Text.Find("intermediate_size", "ffn_hidden_size")
	width := b.Text.Size(0, widthKey)
	allHeads := heads.query + 2*heads.keyValue
	b.add(Weight{Path: "self_attention.query_key_value", N: allHeads * heads.size, K: b.hidden, HeadSize: heads.size})
	b.add(Weight{Path: "self_attention.dense", N: b.hidden, K: heads.query * heads.size, HeadSize: heads.size})
	b.add(Weight{Path: "mlp.dense_h_to_4h", N: 2 * width, K: b.hidden, WidthKey: widthKey})
	b.add(Weight{Path: "mlp.dense_4h_to_h", N: b.hidden, K: width, WidthKey: widthKey})
}
