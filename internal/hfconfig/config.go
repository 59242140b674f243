package hfconfig

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

// section is one object of a config.json. All sections of a file share its first error, and go on
// with harmless values.
type section struct {
	at       yamlnode.Node
	keys     map[string]yamlnode.Node
	defaults sizes
	err      *error
}

type sizes map[string]int64

func (s section) keep(err error) {
	if *s.err == nil {
		*s.err = err
	}
}

func (s section) open(n yamlnode.Node) section {
	keys, err := n.LastWins().Record()
	s.keep(err)
	return section{at: n, keys: keys, err: s.err}
}

// find returns the first of the names that has a value, or else the first name.
func (s section) find(names ...string) (string, yamlnode.Node) {
	name := names[max(slices.IndexFunc(names, func(name string) bool { return !s.keys[name].Absent() }), 0)]
	return name, s.keys[name]
}

// word returns a value in lower case, or "" for none.
func (s section) word(names ...string) string {
	_, n := s.find(names...)
	text, _ := n.Text()
	return strings.ToLower(norm.NFKC.String(text))
}

func (s section) flag(name string, fallback bool) bool {
	if s.keys[name].Absent() {
		return fallback
	}
	truth := rules.Match([]any{false, true}, rules.Scalar(s.word(name)))
	if truth < 0 {
		s.keep(s.keys[name].Errorf("%s must be true or false", name))
	}
	return truth == 1
}

// size returns a positive number that goes by any of several names. With no fallback it must be
// there, or in the defaults. As in transformers, a null does not take the default.
func (s section) size(fallback int64, names ...string) int64 {
	name, n := s.find(names...)
	if _, written := s.keys[name]; !written && s.defaults[name] > 0 {
		return s.defaults[name]
	} else if n.Absent() && fallback > 0 {
		return fallback
	} else if n.Absent() {
		s.keep(s.at.Errorf("%s is missing", name))
		return 1
	}
	size, err := rules.Dimension{Name: name, Max: 1 << 24, MultipleOf: 1}.Check(rules.Scalar(s.word(name)))
	if err != nil {
		s.keep(n.Errorf("%w", err))
	}
	return max(size, 1)
}

// optional returns a number that may be absent, 0 or -1, all of which mean none.
func (s section) optional(names ...string) int64 {
	if v := rules.Scalar(s.word(names...)); v == "" || rules.Match([]any{int64(0), int64(-1)}, v) >= 0 {
		return 0
	}
	return s.size(0, names...)
}

// families holds what each model_type assumes about attention where its config is silent.
var families = map[string]sizes{
	"llama": {}, "mistral": {"num_key_value_heads": 8}, "mixtral": {"num_key_value_heads": 8},
	"qwen2": {}, "qwen2_moe": {}, "qwen3": {"head_dim": 128}, "qwen3_moe": {"num_key_value_heads": 4},
	"gemma": {"head_dim": 256}, "gemma2": {"head_dim": 256, "num_key_value_heads": 4}, "gemma3": {"head_dim": 256, "num_key_value_heads": 4},
	"glm": {"head_dim": 128, "num_key_value_heads": 2}, "glm4": {"head_dim": 128, "num_key_value_heads": 2}, "glm4_moe": {"num_key_value_heads": 8},
	"chatglm": {},
}

// aliases are model types whose linear layers are another's.
var aliases = map[string]string{
	"ministral": "mistral", "ministral3": "mistral", "qwen2_vl": "qwen2", "qwen2_5_vl": "qwen2", "qwen3_vl": "qwen3", "qwen3_vl_moe": "qwen3_moe",
	"glm4v": "glm4", "glm4v_moe": "glm4_moe",
}

// sparse holds the sizes that transformers leaves out of a text_config when they are its defaults.
var sparse = map[string]sizes{
	"llama":   {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32},
	"mistral": {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32},
	"gemma":   {"hidden_size": 3072, "intermediate_size": 24576, "num_hidden_layers": 28, "num_attention_heads": 16},
	"gemma2":  {"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8},
	"gemma3":  {"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8},
}

// language returns the part of a config that describes the language model, and its family.
func language(top section) (section, string) {
	text, nested := top, !top.keys["text_config"].Absent()
	if nested {
		text = top.open(top.keys["text_config"])
	}
	kind, at := modelType(text)
	if kind == "" {
		kind, at = modelType(top)
	}
	family := ""
	squeeze := strings.NewReplacer("_", "", "-", "").Replace
	for _, name := range slices.Concat(slices.Collect(maps.Keys(families)), slices.Collect(maps.Keys(aliases))) {
		if squeeze(name) == strings.TrimSuffix(squeeze(kind), "text") {
			family = name
		}
	}
	if aliases[family] != "" {
		family = aliases[family]
	}
	if kind == "" {
		top.keep(at.Errorf("there is no model_type or architectures; is this a model's config.json?"))
	} else if family == "" {
		top.keep(at.Errorf("unknown architecture %q, so its layers cannot be worked out; write a shapes file by hand, or use a model of a known type: %s",
			kind, strings.Join(slices.Sorted(maps.Keys(families)), ", ")))
	}
	text.defaults = sizes{}
	if maps.Copy(text.defaults, families[family]); nested {
		maps.Copy(text.defaults, sparse[family])
	}
	return text, family
}

func modelType(s section) (string, yamlnode.Node) {
	if kind := s.word("model_type"); kind != "" {
		return kind, s.keys["model_type"]
	}
	for _, n := range s.keys["architectures"].Items() {
		class, _ := n.Text()
		class, _, _ = strings.Cut(class, "For")
		return strings.ToLower(strings.TrimSuffix(class, "Model")), n
	}
	return "", s.at
}

// place returns where a key is written, or else the section.
func (s section) place(name string) yamlnode.Node {
	if s.keys[name].Absent() {
		return s.at
	}
	return s.keys[name]
}
