package hfconfig

import (
	"regexp"
	"slices"
	"strings"
)

// split is how tensor parallelism shares a weight out. These are vLLM's ways, which are Megatron's.
type split int

const (
	splitUnknown       split = iota
	splitNone                // every rank has all of it
	splitRows                // along n
	splitGateUp              // along n, of which gate and up are a half each
	splitColumns             // along k
	splitQueryHeads          // along n, in whole heads
	splitKeyValueHeads       // the same, but ranks that outnumber the heads hold a copy of one each
	splitAllHeads            // q, k and v in one weight
	splitHeadColumns         // along k, in whole heads
)

// role is what a weight does in its block.
type role struct {
	name  string // in a shapes file
	split split
}

// The roles in each kind of module, by the name that transformers gives the weight.
var (
	attentionRoles = map[string]role{
		"q_proj":          {name: "q", split: splitQueryHeads},
		"k_proj":          {name: "k", split: splitKeyValueHeads},
		"v_proj":          {name: "v", split: splitKeyValueHeads},
		"qkv_proj":        {name: "qkv", split: splitAllHeads},
		"query_key_value": {name: "qkv", split: splitAllHeads},
		"o_proj":          {name: "attn_out", split: splitHeadColumns},
		"dense":           {name: "attn_out", split: splitHeadColumns},

		// Latent attention projects down on every rank, and up by heads.
		"q_a_proj":           {name: "q_a", split: splitNone},
		"kv_a_proj_with_mqa": {name: "kv_a", split: splitNone},
		"q_b_proj":           {name: "q_b", split: splitQueryHeads},
		"kv_b_proj":          {name: "kv_b", split: splitQueryHeads},
	}
	// Sparse attention's indexer picks the same tokens on every rank.
	indexerRoles = map[string]role{
		"wq_b":         {name: "indexer_q", split: splitNone},
		"wk":           {name: "indexer_k", split: splitNone},
		"weights_proj": {name: "indexer_weights", split: splitNone},
	}
	// A gated delta network, as in Qwen3.5.
	linearAttentionRoles = map[string]role{
		"in_proj_qkv":  {name: "linear_qkv", split: splitRows},
		"in_proj_z":    {name: "linear_z", split: splitRows},
		"in_proj_qkvz": {name: "linear_qkvz", split: splitRows},
		"in_proj_b":    {name: "linear_b", split: splitRows},
		"in_proj_a":    {name: "linear_a", split: splitRows},
		"in_proj_ba":   {name: "linear_ba", split: splitGateUp},
		"out_proj":     {name: "linear_out", split: splitColumns},
	}
	mlpRoles    = feedForwardRoles("mlp")
	sharedRoles = feedForwardRoles("shared")
)

func feedForwardRoles(prefix string) map[string]role {
	return map[string]role{
		"gate_proj":     {name: prefix + "_gate", split: splitRows},
		"up_proj":       {name: prefix + "_up", split: splitRows},
		"gate_up_proj":  {name: prefix + "_in", split: splitGateUp},
		"dense_h_to_4h": {name: prefix + "_in", split: splitGateUp},
		"down_proj":     {name: prefix + "_out", split: splitColumns},
		"dense_4h_to_h": {name: prefix + "_out", split: splitColumns},
	}
}

// rolesByModule gives the roles that a module's linear layers may have.
var rolesByModule = map[string][]map[string]role{
	"self_attn":      {attentionRoles},
	"self_attention": {attentionRoles},
	"indexer":        {indexerRoles},
	"linear_attn":    {linearAttentionRoles},
	"mixer":          {attentionRoles, mlpRoles},
	"mlp":            {mlpRoles},
	"feed_forward":   {mlpRoles},
	"shared_expert":  {sharedRoles},
	"shared_experts": {sharedRoles},
}

// plannedSplits are the styles in transformers' own plans that mean the same in an engine.
var plannedSplits = map[string]split{"colwise": splitRows, "packed_colwise": splitGateUp, "rowwise": splitColumns}

var listIndex = regexp.MustCompile(`\.\d+\b`)

// role knows the usual weights by their names. Any other is named after its path, and is split as
// transformers would split it.
func (w weight) role() role {
	if w.isRouted() && w.Down {
		return role{name: "experts_out", split: splitColumns}
	}
	if w.isRouted() {
		return role{name: "experts_in", split: splitRows}
	}
	path := listIndex.ReplaceAllString(w.Path, "")
	for _, roles := range rolesByModule[leaf(parent(path))] {
		if r, known := roles[leaf(path)]; known {
			return r
		}
	}
	return role{name: strings.ReplaceAll(path, ".", "_"), split: plannedSplits[w.Plan]}
}

// fusion is layers of one module that read the same input, and that an engine runs as one.
type fusion struct {
	name   string
	parts  []string
	unless string // a layer that the module must not have
}

var fusions = []fusion{
	{name: "qkv", parts: []string{"q", "k", "v"}},
	{name: "qkv", parts: []string{"q", "k", "k"}, unless: "v"}, // where keys serve as values, vLLM loads them twice
	{name: "qkv_a", parts: []string{"q_a", "kv_a"}},
	{name: "linear_qkvz", parts: []string{"linear_qkv", "linear_z"}},
	{name: "linear_ba", parts: []string{"linear_b", "linear_a"}},
	{name: "mlp_in", parts: []string{"mlp_gate", "mlp_up"}},
	{name: "shared_in", parts: []string{"shared_gate", "shared_up"}},
}

var neverQuantisedByVLLM = []string{"indexer_k", "indexer_weights"}

// listingOrder puts attention first, then dense MLPs, shared experts and routed ones.
func listingOrder(name string) int {
	part, _, _ := strings.Cut(name, "_")
	return slices.Index([]string{"mlp", "shared", "experts"}, part)
}
