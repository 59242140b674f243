package architecture

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// split is how tensor parallelism shares a weight out. These are vLLM's ways, which are Megatron's.
type split int

// The ways to split.
const (
	splitUnknown       split = iota
	SplitNone                // every rank has all of it
	SplitRows                // along n
	SplitGateUp              // along n, of which gate and up are a half each
	SplitColumns             // along k
	SplitQueryHeads          // along n, in whole heads
	SplitKeyValueHeads       // the same, but ranks that outnumber the heads hold a copy of one each
	SplitAllHeads            // q, k and v in one weight
	SplitHeadColumns         // along k, in whole heads
)

// role is what a weight does in its block.
type role struct {
	Name  string // in a shapes file
	Split split
}

// The roles in each kind of module, by the name that transformers gives the weight.
var (
	attentionRoles = map[string]role{
		"q_proj":          {Name: "q", Split: SplitQueryHeads},
		"k_proj":          {Name: "k", Split: SplitKeyValueHeads},
		"v_proj":          {Name: "v", Split: SplitKeyValueHeads},
		"qkv_proj":        {Name: "qkv", Split: SplitAllHeads},
		"query_key_value": {Name: "qkv", Split: SplitAllHeads},
		"o_proj":          {Name: "attn_out", Split: SplitHeadColumns},
		"dense":           {Name: "attn_out", Split: SplitHeadColumns},

		// Latent attention projects down on every rank, and up by heads.
		"q_a_proj":           {Name: "q_a", Split: SplitNone},
		"kv_a_proj_with_mqa": {Name: "kv_a", Split: SplitNone},
		"q_b_proj":           {Name: "q_b", Split: SplitQueryHeads},
		"kv_b_proj":          {Name: "kv_b", Split: SplitQueryHeads},
	}
	// Sparse attention's indexer picks the same tokens on every rank.
	indexerRoles = map[string]role{
		"wq_b":         {Name: "indexer_q", Split: SplitNone},
		"wk":           {Name: "indexer_k", Split: SplitNone},
		"weights_proj": {Name: "indexer_weights", Split: SplitNone},
	}
	// A gated delta network, as in Qwen3.5.
	linearAttentionRoles = map[string]role{
		"in_proj_qkv":  {Name: "linear_qkv", Split: SplitRows},
		"in_proj_z":    {Name: "linear_z", Split: SplitRows},
		"in_proj_qkvz": {Name: "linear_qkvz", Split: SplitRows},
		"in_proj_b":    {Name: "linear_b", Split: SplitRows},
		"in_proj_a":    {Name: "linear_a", Split: SplitRows},
		"in_proj_ba":   {Name: "linear_ba", Split: SplitGateUp},
		"out_proj":     {Name: "linear_out", Split: SplitColumns},
	}
	mlpRoles    = feedForwardRoles("mlp")
	sharedRoles = feedForwardRoles("shared")
)

func feedForwardRoles(prefix string) map[string]role {
	return map[string]role{
		"gate_proj":     {Name: prefix + "_gate", Split: SplitRows},
		"up_proj":       {Name: prefix + "_up", Split: SplitRows},
		"gate_up_proj":  {Name: prefix + "_in", Split: SplitGateUp},
		"dense_h_to_4h": {Name: prefix + "_in", Split: SplitGateUp},
		"down_proj":     {Name: prefix + "_out", Split: SplitColumns},
		"dense_4h_to_h": {Name: prefix + "_out", Split: SplitColumns},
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
var plannedSplits = map[string]split{"colwise": SplitRows, "packed_colwise": SplitGateUp, "rowwise": SplitColumns}

var listIndex = regexp.MustCompile(`\.\d+\b`)

// Role knows the usual weights by their names. Any other is named after its path, and is split as
// transformers would split it.
func (w Weight) Role() role {
	if w.IsRouted() && w.Down {
		return role{Name: "experts_out", Split: SplitColumns}
	}
	if w.IsRouted() {
		return role{Name: "experts_in", Split: SplitRows}
	}
	path := listIndex.ReplaceAllString(w.Path, "")
	for _, roles := range rolesByModule[leaf(Parent(path))] {
		if r, known := roles[leaf(path)]; known {
			return r
		}
	}
	return role{Name: strings.ReplaceAll(path, ".", "_"), Split: plannedSplits[w.Plan]}
}

// Fusion is layers of one module that read the same input, and that an engine runs as one.
type Fusion struct {
	Name   string
	Parts  []string
	Unless string // a layer that the module must not have
}

// Fusions are tried in this order.
var Fusions = []Fusion{
	{Name: "qkv", Parts: []string{"q", "k", "v"}},
	{Name: "qkv", Parts: []string{"q", "k", "k"}, Unless: "v"}, // where keys serve as values, vLLM loads them twice
	{Name: "qkv_a", Parts: []string{"q_a", "kv_a"}},
	{Name: "linear_qkvz", Parts: []string{"linear_qkv", "linear_z"}},
	{Name: "linear_ba", Parts: []string{"linear_b", "linear_a"}},
	{Name: "mlp_in", Parts: []string{"mlp_gate", "mlp_up"}},
	{Name: "shared_in", Parts: []string{"shared_gate", "shared_up"}},
}

// NeverQuantisedByVLLM are the roles that vLLM always runs in 16 bits.
var NeverQuantisedByVLLM = []string{"indexer_k", "indexer_weights"}

// ListingOrder puts attention first, then dense MLPs, shared experts and routed ones.
func ListingOrder(name string) int {
	part, _, _ := strings.Cut(name, "_")
	return slices.Index([]string{"mlp", "shared", "experts"}, part)
}

// namesInVLLM are for the modules that vLLM names otherwise than transformers does.
var namesInVLLM = map[string]string{"attn.qkv_proj": "qkv", "attn.o_proj": "attn_out", "self_attn.fused_qkv_a_proj": "qkv_a"}

// ProductName returns the name in a shapes file of a product that serves some of a block's modules.
func ProductName(paths []string, experts int64, down bool) string {
	var names []string
	for _, path := range paths {
		names = append(names, cmp.Or(namesInVLLM[path], Weight{Path: path, Experts: experts, Down: down}.Role().Name))
	}
	for _, f := range Fusions {
		if slices.Equal(f.Parts, names) {
			return f.Name
		}
	}
	return strings.Join(names, "_")
}
