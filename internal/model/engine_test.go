package model

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

var (
	qwen3MoE = `"architectures": ["Qwen3MoeForCausalLM"], "model_type": "qwen3_moe", "hidden_size": 2048, "num_hidden_layers": 48,
		"moe_intermediate_size": 768, "num_experts": 128, "num_experts_per_tok": 8`
	deepSeek = `"architectures": ["DeepseekV3ForCausalLM"], "model_type": "deepseek_v3", "hidden_size": 7168, "num_hidden_layers": 61,
		"first_k_dense_replace": 3, "moe_intermediate_size": 2048, "n_routed_experts": 256, "n_shared_experts": 1,
		"num_experts_per_tok": 8`
	blockFP8 = `"quant_method": "fp8", "weight_block_size": [128, 128]`
)

func with(config, quantization string) string {
	return config + `, "quantization_config": {` + quantization + "}"
}

// engineProblems lists a config's problems without their batch size, such as "48× ep=1 experts=128 ...".
func engineProblems(t *testing.T, config string, o Options) string {
	t.Helper()
	withoutPython(t)
	o.Target = cmp.Or(o.Target, forVLLMMoE)
	var problems []string
	for _, j := range jobs(t, config, o) {
		if j.Kernel.Name != o.Target {
			t.Errorf("the kernel is %s, want %s", j.Kernel.Name, o.Target)
		}
		delete(j.Problem, "m")
		problems = append(problems, fmt.Sprintf("%d× %s", j.Count, j.Problem))
	}
	return strings.Join(problems, "; ")
}

func TestEngineSizes(t *testing.T) {
	for name, c := range map[string]struct {
		config string
		Options
		want string
	}{
		"tensor parallel": {mixtral, Options{Ranks: 2}, "32× ep=1 experts=8 k=4096 n=7168 top_k=2"},
		"expert parallel": {qwen3MoE, Options{Ranks: 8, ExpertParallel: true}, "48× ep=8 experts=16 k=2048 n=768 top_k=8"},
		"unevenly, in vLLM": {mixtral, Options{Ranks: 3, ExpertParallel: true},
			"32× ep=3 experts=3 k=4096 n=14336 top_k=2; 32× ep=3 experts=2 k=4096 n=14336 top_k=2"},
		"dense blocks first": {deepSeek, Options{Ranks: 8}, "58× ep=1 experts=256 k=7168 n=256 top_k=8"},
		"float16": {mixtral + `, "torch_dtype": "float16"`, Options{},
			"32× act=fp16 ep=1 experts=8 k=4096 n=14336 top_k=2"},
		"experts under text_config": {
			`"model_type": "qwen3_5_moe", "vision_config": {"hidden_size": 1152, "intermediate_size": 4304},
			"text_config": {"model_type": "qwen3_5_moe_text", "dtype": "float16", "hidden_size": 2048, "num_hidden_layers": 40,
				"moe_intermediate_size": 512, "num_experts": 256, "num_experts_per_tok": 8}`,
			Options{Ranks: 2}, "40× act=fp16 ep=1 experts=256 k=2048 n=256 top_k=8"},
		"no gate, and a latent size": {
			`"model_type": "nemotron_h", "hidden_size": 4096, "hybrid_override_pattern": "MEM*E", "mlp_hidden_act": "relu2",
			"moe_latent_size": 1024, "moe_intermediate_size": 2688, "n_routed_experts": 512, "num_experts_per_tok": 22`,
			Options{}, "2× ep=1 experts=512 gated=false k=1024 n=2688 top_k=22"},
		"an architecture that transformers lacks": {
			`"model_type": "next: month", "hidden_size": 1024, "num_hidden_layers": 4, "moe_intermediate_size": 256,
			"moe_num_experts": 16, "moe_top_k": 3`,
			Options{}, "4× ep=1 experts=16 k=1024 n=256 top_k=3"},

		"SGLang fuses the shared expert": {with(deepSeek, blockFP8), Options{Target: forSGLangMoE, Ranks: 8},
			"58× ep=1 experts=257 format=fp8_block k=7168 n=256 shared=1 top_k=9"},
		"but not with --ep": {deepSeek, Options{Target: forSGLangMoE, Ranks: 8, ExpertParallel: true},
			"58× ep=8 experts=32 k=7168 n=2048 top_k=8"},
		"nor if it is in 16 bits": {with(deepSeek, blockFP8+`, "modules_to_not_convert": ["shared_experts"]`),
			Options{Target: forSGLangMoE},
			"58× ep=1 experts=256 format=fp8_block k=7168 n=2048 top_k=8"},
		"nor for 384 experts": {strings.Replace(deepSeek, "256", "384", 1), Options{Target: forSGLangMoE},
			"58× ep=1 experts=384 k=7168 n=2048 top_k=8"},
	} {
		if got := engineProblems(t, c.config, c.Options); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func TestEnginesHaveTheirOwnBatchSizes(t *testing.T) {
	file, err := Shapes(t.Context(), write(t, "{"+mixtral+"}"), Options{Target: forSGLangMoE, Ranks: 1})
	check(t, err)
	if jobs := readBack(t, file.Text); len(jobs) != 18 || jobs[17].Problem["m"] != int64(4096) {
		t.Errorf("got\n%s", file.Text)
	}
}

func compressedW8A8(weights string) string {
	return `"quant_method": "compressed-tensors", "ignore": ["lm_head", "re:.*mlp.gate$"], "config_groups": {"group_0": {
		"targets": ["Linear"], "input_activations": {"num_bits": 8}, "weights": {"num_bits": 8, ` + weights + "}}}"
}

func TestEngineFormats(t *testing.T) {
	withoutPython(t)
	const quark = `"quant_method": "quark",
		"global_quant_config": {"input_tensors": {}, "weight": {"dtype": "fp8_e4m3", "qscheme": "per_channel"}}`
	for _, c := range []struct {
		quantization, chosen string
		ranks                int64
		want                 string
	}{
		{`"quant_method": "fp8"`, "", 1, "experts*48 format=fp8_tensor"},
		{`"quant_algo": "FP8"`, "", 1, "experts*48 format=fp8_tensor"},
		{compressedW8A8(`"type": "float", "strategy": "tensor"`), "", 1, "experts*48 format=fp8_tensor"},
		{compressedW8A8(`"type": "float", "strategy": "channel"`), "", 1, "experts*48 format=fp8_channel"},
		{`"quant_method": "fbgemm_fp8"`, "", 1, "experts*48 format=fp8_channel"},
		{quark, "", 1, "experts*48 format=fp8_channel"},
		{blockFP8 + `, "modules_to_not_convert": ["gate", "model.layers.0.mlp.gate"]`, "", 2, "experts*48 format=fp8_block"},
		{blockFP8, "", 4, "experts*48 format=fp8_block group=64"},
		{compressedW8A8(`"type": "float", "strategy": "block", "block_structure": [64, 64]`), "", 4,
			"experts*48 format=fp8_block group=64"},
		{compressedW8A8(`"type": "int", "strategy": "channel"`), "", 1, "experts*48 format=int8_channel"},
		{`"quant_method": "experts_int8"`, "", 1, "experts*48 format=int8"},
		{`"quant_method": "gptq", "bits": 8`, "", 1, "experts*48 format=int8 group=128"},
		{`"quant_method": "gptq"`, "", 1, "experts*48 format=int4"},
		{`"quant_method": "awq", "modules_to_not_convert": ["gate"]`, "", 8, "experts*48 format=int4 group=32 zeros=true"},
		{`"quant_method": "gptq", "dynamic": {"-:model.layers.0.": {}}`, "", 1, "experts*1 , experts*47 format=int4"},
		{`"quant_method": "mxfp4"`, "format=dense", 1, "experts*48 "},
		{`"quant_algo": "NVFP4"`, "format=int4 act=fp16", 4, "experts*48 act=fp16 format=int4 group=64"},
	} {
		chosen, _ := rules.ParseValues(c.chosen)
		o := Options{Target: forVLLMMoE, Ranks: c.ranks, Attributes: chosen}
		if got := formatSummary(jobs(t, with(qwen3MoE, c.quantization), o)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.quantization, got, c.want)
		}
	}
}

func TestEngineRefusals(t *testing.T) {
	withoutPython(t)
	for _, c := range []struct {
		config string
		Options
		want string
	}{
		{llama, Options{}, "--for vllm-moe tunes a mixture of experts, and this llama model has none"},
		{`"model_type": "mamba"`, Options{}, "this mamba model has none"},
		{`"model_type": "novel", "hidden_size": 64, "intermediate_size": 64, "num_experts": 4, "num_experts_per_tok": 2`,
			Options{}, `unknown architecture "novel"`},
		{qwen3MoE, Options{Ranks: 5}, "--tp 5 does not divide moe_intermediate_size, which is 768; --ep"},
		{mixtral, Options{Ranks: 16, ExpertParallel: true}, "there are only 8 experts"},
		{mixtral, Options{Target: forSGLangMoE, Ranks: 3, ExpertParallel: true}, "--tp 3 does not divide the number of experts"},
		{with(qwen3MoE, blockFP8), Options{Target: forSGLangMoE, Ranks: 4}, "n = 192, which cuts a scale block of 128 in two"},
		{with(qwen3MoE, blockFP8), Options{Ranks: 16}, "no scale group of 32 or more divides n = 48 and k = 2048; give --ep"},
		{with(qwen3MoE, `"quant_method": "fp8", "weight_block_size": [1, 32]`), Options{}, "not square"},
		{with(qwen3MoE, blockFP8) + `, "expert_dtype": "fp4"`, Options{}, "no format for mxfp4 weights"},
		{with(qwen3MoE, `"quant_algo": "NVFP4"`), Options{}, "no format for nvfp4 weights"},
		{with(qwen3MoE, `"quant_method": "gptq"`), Options{Ranks: 16}, "no scale group of 32 or more divides n = 48"},
		{with(qwen3MoE, `"quant_method": "gptq", "desc_act": true`), Options{}, "in act-order"},
		{with(qwen3MoE, `"quant_method": "gptq", "group_size": -1`), Options{}, "no format for int4 weights"},
		{with(qwen3MoE, `"quant_method": "gptq", "dynamic": {".*down_proj": {"bits": 8}}`), Options{}, "one format for both"},
		{with(qwen3MoE, `"quant_method": "gptq", "dynamic": {"-:.*experts": {}}`), Options{}, "tuna finds no expert that is"},
		{with(qwen3MoE, `"quant_method": "blockwise_int8", "weight_block_size": [128, 128]`), Options{}, "vLLM has no int8_block"},
	} {
		c.Target = cmp.Or(c.Target, forVLLMMoE)
		_, err := convert(t, "{"+c.config+"}", c.Options)
		wantMistake(t, err, c.want)
	}
}
