package model

import (
	"regexp"
	"slices"
)

// On NVIDIA cards SGLang runs the shared experts of some architectures as routed ones that every token
// picks. That changes the number of experts, and so the name of the config file that it looks for.

// sglangFusion is the condition under which SGLang does so, given how many shared experts there are.
type sglangFusion func(shared int64, mix mixture) bool

func anyShared(int64, mixture) bool          { return true }
func oneShared(shared int64, _ mixture) bool { return shared == 1 }

// likeDeepSeekV3 holds for the one size of that architecture that SGLang has checked.
func likeDeepSeekV3(shared int64, mix mixture) bool {
	return shared == 1 && mix.down.Experts == 256 && mix.attributes["format"] != "int4"
}

var sglangFusions = map[string]sglangFusion{
	"DeepseekV3ForCausalLM":                   likeDeepSeekV3,
	"GlmMoeDsaForCausalLM":                    likeDeepSeekV3,
	"Glm4MoeForCausalLM":                      anyShared,
	"Glm4vMoeForConditionalGeneration":        anyShared,
	"Glm4MoeLiteForCausalLM":                  oneShared,
	"Glm5NextForConditionalGeneration":        oneShared,
	"Qwen3NextForCausalLM":                    oneShared,
	"MiniMaxM3SparseForCausalLM":              anyShared,
	"MiniMaxM3SparseForConditionalGeneration": anyShared,
}

// sglangMayFuse are architectures for which it depends on more than tuna reads.
var sglangMayFuse = regexp.MustCompile(`^(BailingMoeV3|MiniCPM5|Dots3Note|MistralLarge)`)

// fusedSharedExperts returns how many shared experts the engine adds to the routed ones.
func (c *conversion) fusedSharedExperts(mixtures []mixture) int64 {
	classes := c.Top.Texts("architectures")
	if c.Target != forSGLangMoE || c.ExpertParallel && c.Ranks > 1 || len(classes) == 0 {
		return 0
	}
	if sglangMayFuse.MatchString(classes[0]) {
		c.note("SGLang may run this model's shared expert as a routed one. If the file that it asks for at start-up " +
			"has one expert more, add 1 to experts and top_k, and set shared: 1")
	}
	fuses := sglangFusions[classes[0]]
	first := mixtures[0]
	shared := first.sharedWidth / first.down.K
	if fuses == nil || first.sharedWidth%first.down.K != 0 || !fuses(shared, first) {
		return 0
	}
	if slices.ContainsFunc(mixtures, func(mix mixture) bool { return !mix.sharedAlike }) {
		return 0
	}
	return shared
}
