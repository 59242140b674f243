package hfconfig

import (
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/rules"
)

// layer is one rank's share of a linear layer, or with experts of a layer of them.
type layer struct {
	name          string
	n, k, count   int64
	experts, topK int64
	reduces       bool // it is split along k, and its input is the block's inner width
}

// model lists the layers of a config.
type model struct {
	section
	Options
	hidden int64
	layers []layer
}

func (m *model) build(family string) {
	m.hidden = m.size(0, "hidden_size")
	blocks := m.size(0, "num_hidden_layers", "num_layers")
	m.attention(family, blocks)
	routed := m.routedBlocks(family, blocks)
	if routed < blocks {
		m.feedForward("mlp", layer{count: blocks - routed}, 1, "intermediate_size", "ffn_hidden_size")
	}
	if routed == 0 {
		return
	}
	if m.optional("shared_expert_intermediate_size") > 0 {
		m.feedForward("shared", layer{count: routed}, 1, "shared_expert_intermediate_size")
	} else if shared := m.optional("n_shared_experts"); shared > 0 {
		m.feedForward("shared", layer{count: routed}, shared, "moe_intermediate_size")
	}
	width := "moe_intermediate_size"
	if family == "mixtral" {
		width = "intermediate_size"
	}
	experts := m.size(0, "num_local_experts", "num_experts", "n_routed_experts")
	m.feedForward("experts", layer{count: routed, experts: experts, topK: m.size(0, "num_experts_per_tok")}, 1, width)
}

// share divides a size among the ranks.
func (m *model) share(size int64, keys ...string) int64 {
	if name, _ := m.find(keys...); size%m.Ranks != 0 {
		m.keep(m.place(name).Errorf("--tp %d does not divide %s, which is %d", m.Ranks, name, size))
	}
	return size / m.Ranks
}

func (m *model) attention(family string, blocks int64) {
	heads := m.size(0, "num_attention_heads")
	width := m.size(max(m.hidden/heads, 1), "head_dim", "kv_channels")
	kvHeads := m.size(heads, "num_key_value_heads")
	if family == "chatglm" && m.flag("multi_query_attention", false) {
		kvHeads = m.size(1, "multi_query_group_num")
	}
	if heads%kvHeads != 0 {
		m.keep(m.place("num_key_value_heads").Errorf("%d key-value heads do not divide %d attention heads", kvHeads, heads))
	}
	q := m.share(heads, "num_attention_heads") * width
	// Ranks that outnumber the key-value heads hold a copy of one each.
	if max(kvHeads, m.Ranks)%min(kvHeads, m.Ranks) != 0 {
		m.keep(m.place("num_key_value_heads").Errorf("--tp %d neither divides the %d key-value heads nor is a multiple of them", m.Ranks, kvHeads))
	}
	kv := max(kvHeads/m.Ranks, 1) * width
	if base := (layer{k: m.hidden, count: blocks}); m.Unfused {
		m.layers = append(m.layers, base.named("q", q), base.named("k", kv), base.named("v", kv))
	} else {
		m.layers = append(m.layers, base.named("qkv", q+2*kv))
	}
	m.layers = append(m.layers, layer{name: "attn_out", n: m.hidden, k: q, count: blocks, reduces: true})
}

func (l layer) named(name string, n int64) layer {
	l.name, l.n = name, n
	return l
}

// feedForward adds a gated block whose inner width is `times` the value of keys.
func (m *model) feedForward(name string, base layer, times int64, keys ...string) {
	width := m.share(times*m.size(0, keys...), keys...)
	if base.k = m.hidden; m.Unfused {
		m.layers = append(m.layers, base.named(name+"_gate", width), base.named(name+"_up", width))
	} else {
		m.layers = append(m.layers, base.named(name+"_in", 2*width))
	}
	base.k, base.reduces = width, true
	m.layers = append(m.layers, base.named(name+"_out", m.hidden))
}

// routedBlocks counts the blocks that have experts in place of a dense MLP.
func (m *model) routedBlocks(family string, blocks int64) (routed int64) {
	switch family {
	case "mixtral":
		return blocks
	case "glm4_moe":
		if m.keys["first_k_dense_replace"].Absent() {
			return blocks - 1
		}
		return max(blocks-m.optional("first_k_dense_replace"), 0)
	case "qwen2_moe", "qwen3_moe":
		var dense []string
		for _, n := range m.keys["mlp_only_layers"].Items() {
			text, _ := n.Text()
			dense = append(dense, rules.Spell(rules.Scalar(text)))
		}
		step := m.size(1, "decoder_sparse_step")
		for i := step - 1; i < blocks; i += step {
			if !slices.Contains(dense, fmt.Sprint(i)) {
				routed++
			}
		}
	}
	return routed
}
