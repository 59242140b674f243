package model

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func dense(kind string, hidden, inner, blocks, heads, kvHeads int) string {
	return fmt.Sprintf(`"model_type": %q, "hidden_size": %d, "intermediate_size": %d, "num_hidden_layers": %d,`+"\n"+
		`"num_attention_heads": %d, "num_key_value_heads": %d`, kind, hidden, inner, blocks, heads, kvHeads)
}

var (
	llama   = dense("llama", 8192, 28672, 80, 64, 8)
	chatglm = `"architectures": ["ChatGLMModel"], "hidden_size": 4096, "ffn_hidden_size": 13696, "num_layers": 40,
		"num_attention_heads": 32, "kv_channels": 128, "multi_query_attention": true, "multi_query_group_num": 2`
	mixtral = dense("mixtral", 4096, 14336, 32, 32, 8) + `, "num_local_experts": 8, "num_experts_per_tok": 2`
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// convert runs Shapes on a config's text, for one rank and a batch of 1 unless the options say otherwise.
func convert(t *testing.T, config string, o Options) (string, error) {
	t.Helper()
	file, err := convertPath(t, write(t, config), o)
	return file.Text, err
}

func convertPath(t *testing.T, path string, o Options) (File, error) {
	t.Helper()
	if o.Batches == nil {
		o.Batches = []int64{1}
	}
	o.Ranks = cmp.Or(o.Ranks, 1)
	return Shapes(t.Context(), path, o)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMistake(t *testing.T, err error, want string) {
	t.Helper()
	if !input.IsMistake(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got  %v\nwant the user's mistake: %s", err, want)
	}
}

// withoutPython hides any interpreter, so that a test shows what works with none.
func withoutPython(t *testing.T) {
	t.Helper()
	t.Setenv("TUNA_PYTHON", "")
	t.Setenv("PATH", t.TempDir())
}

// readBack returns a shapes file's problems, as a tune would find them.
func readBack(t *testing.T, text string) []shapes.Job {
	t.Helper()
	jobs, err := shapes.Parse("model.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return jobs
}

// formatSummary lists each job's name, count and format, such as "qkv*2 format=int4 group=128".
func formatSummary(jobs []shapes.Job) string {
	var parts []string
	for _, j := range jobs {
		attributes := j.Kernel.Rules.Attributed(j.Problem)
		delete(attributes, "mode")
		parts = append(parts, fmt.Sprintf("%s*%d %s", j.Name, j.Count, attributes))
	}
	return strings.Join(parts, ", ")
}

// jobs reads a config's shapes file back, as a tune would.
func jobs(t *testing.T, keys string, o Options) []shapes.Job {
	t.Helper()
	text, err := convert(t, "{"+keys+"}", o)
	check(t, err)
	return readBack(t, text)
}

func summary(jobs []shapes.Job) string {
	var parts []string
	for _, j := range jobs {
		part := fmt.Sprintf("%s %vx%v*%d", j.Name, j.Problem["n"], j.Problem["k"], j.Count)
		if j.Kernel.Name == "moe" {
			part += fmt.Sprintf(" %v/%v %v", j.Problem["top_k"], j.Problem["experts"], j.Problem["mode"])
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func TestBuiltinShapesAgreeWithTheirModels(t *testing.T) {
	for name, config := range map[string]string{
		"llama70b": llama, "mistral7b": dense("mistral", 4096, 14336, 32, 32, 8) + `, "head_dim": null`, "mixtral8x7b-moe": mixtral,
		"glm45-air": dense("glm4_moe", 4096, 10944, 46, 96, 8) + `, "head_dim": 128, "first_k_dense_replace": 1,
			"moe_intermediate_size": 1408, "n_routed_experts": 128, "n_shared_experts": 1, "num_experts_per_tok": 8`,
		"llama8b": dense("llama", 4096, 14336, 32, 32, 8),
		"qwen3-30b-a3b": dense("qwen3_moe", 2048, 6144, 48, 32, 4) + `, "head_dim": 128, "moe_intermediate_size": 768,
			"num_experts": 128, "num_experts_per_tok": 8`,
	} {
		builtin, err := shapes.Load(name, []string{"m=1"})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := summary(jobs(t, config, Options{})), summary(builtin.Jobs); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, want)
		}
	}
}

func TestLayers(t *testing.T) {
	withoutPython(t)
	const glm = "qkv 4608x4096*40, attn_out 4096x4096*40, mlp_in 27392x4096*40, mlp_out 4096x13696*40"
	for name, c := range map[string]struct {
		config string
		Options
		want string
	}{
		"replicated heads": {llama, Options{Ranks: 16},
			"qkv 768x8192*80, attn_out 8192x512*80, mlp_in 3584x8192*80, mlp_out 8192x1792*80"},
		"unfused experts": {mixtral, Options{Ranks: 2, Unfused: true},
			"q 2048x4096*32, k 512x4096*32, v 512x4096*32, attn_out 4096x2048*32, " +
				"experts_in 14336x4096*32 2/8 up, experts_out 4096x7168*32 2/8 down"},
		"experts shared out": {mixtral, Options{Ranks: 2, ExpertParallel: true},
			"qkv 3072x4096*32, attn_out 4096x2048*32, experts_in 28672x4096*32 2/4 up, experts_out 4096x14336*32 2/4 down"},
		"one expert a rank": {mixtral, Options{Ranks: 8, ExpertParallel: true},
			"qkv 768x4096*32, attn_out 4096x512*32, experts_in 28672x4096*32 1/1 up, experts_out 4096x14336*32 1/1 down"},
		"chatglm's joined heads": {chatglm, Options{Ranks: 4, Unfused: true},
			"qkv 1280x4096*40, attn_out 4096x1024*40, mlp_in 6848x4096*40, mlp_out 4096x3424*40"},
		"qwen2": {dense("qwen2", 3584, 18944, 28, 28, 4), Options{},
			"qkv 4608x3584*28, attn_out 3584x3584*28, mlp_in 37888x3584*28, mlp_out 3584x18944*28"},
		"head_dim": {dense("qwen3", 1024, 3072, 28, 16, 8) + `, "head_dim": 128`, Options{},
			"qkv 4096x1024*28, attn_out 1024x2048*28, mlp_in 6144x1024*28, mlp_out 1024x3072*28"},
		"a shared expert": {dense("qwen2_moe", 2048, 5632, 24, 16,
			16) + `, "moe_intermediate_size": 1408, "num_experts": 60,
			"num_experts_per_tok": 4, "shared_expert_intermediate_size": 5632`,
			Options{},
			"qkv 6144x2048*24, attn_out 2048x2048*24, shared_in 11264x2048*24, shared_out 2048x5632*24, " +
				"experts_in 2816x2048*24 4/60 up, experts_out 2048x1408*24 4/60 down"},
		"some dense blocks": {dense("qwen3_moe", 2048, 6144, 48, 32,
			4) + `, "head_dim": 128, "moe_intermediate_size": 768,
			"num_experts": 128, "num_experts_per_tok": 8, "decoder_sparse_step": 2, "mlp_only_layers": [0, 1]`,
			Options{},
			"qkv 5120x2048*48, attn_out 2048x4096*48, mlp_in 12288x2048*25, mlp_out 2048x6144*25, " +
				"experts_in 1536x2048*23 8/128 up, experts_out 2048x768*23 8/128 down"},
		"gemma's own head_dim": {dense("gemma2", 3584, 14336, 42, 16, 8), Options{},
			"qkv 8192x3584*42, attn_out 3584x4096*42, mlp_in 28672x3584*42, mlp_out 3584x14336*42"},
		"a sparse text_config": {`"model_type": "gemma3", "vision_config": {"hidden_size": 1152},
			"text_config": {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}`,
			Options{}, "qkv 4096x2560*34, attn_out 2560x2048*34, mlp_in 20480x2560*34, mlp_out 2560x10240*34"},
		"a wrapper of another type": {`"model_type": "llava", "text_config": {"model_type": "llama"}`, Options{},
			"qkv 12288x4096*32, attn_out 4096x4096*32, mlp_in 22016x4096*32, mlp_out 4096x11008*32"},
		"glm":                  {dense("glm", 4096, 13696, 40, 32, 2), Options{}, glm},
		"chatglm by its class": {chatglm, Options{}, glm},
	} {
		if got := summary(jobs(t, c.config, c.Options)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func quantized(keys string) string { return llama + `, "quantization_config": {` + keys + "}" }

func compressed(weights string) string {
	return `"quant_method": "compressed-tensors", "config_groups": {"group_0": {"weights": {` + weights + "}}}"
}

func TestFormats(t *testing.T) {
	const gptq = `"quant_method": "gptq", "bits": 4, "group_size": 64, "desc_act": true, "sym": false`
	for _, c := range [][3]string{
		{gptq, "", "act_order=true format=int4 group=64 zeros=true"},
		{gptq, "format=int4 act=bf16", "act=bf16 act_order=true format=int4 group=64 zeros=true"},
		{gptq, "format=q4_0", "format=q4_0"},
		{`"quant_method": "gptq", "bits": 4, "group_size": -1, "desc_act": true`, "", "format=int4"},
		{`"quant_method": "gptq", "bits": 8, "group_size": -1`, "", "format=int8"},
		{`"quant_method": "AWQ", "w_bit": 4, "q_group_size": 32`, "", "format=int4 group=32 zeros=true"},
		{`"quant_method": "awq", "zero_point": false`, "", "format=int4 group=128"},
		{`"quant_method": "bitsandbytes", "load_in_4bit": true, "bnb_4bit_quant_type": "nf4"`, "", "format=nf4 group=64"},
		{`"load_in_4bit": true, "bnb_4bit_quant_type": "fp4"`, "",
			"format=table4 group=64 table=[0,0.0052083334885537624,0.6666666865348816,1,"},
		{`"quant_method": "bitsandbytes", "load_in_8bit": true, "bnb_4bit_quant_type": "fp4"`, "", "format=int8"},
		{`"quant_method": "mxfp4"`, "", "format=mxfp4"},
		{`"quant_method": "modelopt", "quant_algo": "NVFP4"`, "", "format=nvfp4"},
		{compressed(`"num_bits": 4, "type": "float", "group_size": 16`), "", "format=nvfp4"},
		{compressed(`"num_bits": 4, "type": "int", "group_size": 128, "actorder": "weight"`), "", "format=int4 group=128"},
		{compressed(`"num_bits": 4, "type": "int", "group_size": 128, "actorder": "group"`), "",
			"act_order=true format=int4 group=128"},
		{compressed(`"num_bits": 8, "type": "int", "group_size": null`), "", "format=int8"},
		{`"quant_method": "fp8"`, "format=nf4 group=64", "format=nf4 group=64"},
	} {
		chosen, _ := rules.ParseValues(c[1])
		job := jobs(t, quantized(c[0]), Options{Attributes: chosen})[0]
		if got := job.Kernel.Rules.Attributed(job.Problem).String(); got != c[2] && (!strings.HasSuffix(c[2],
			",") || !strings.HasPrefix(got, c[2])) {
			t.Errorf("%s with %q:\ngot  %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

func TestRefusals(t *testing.T) {
	withoutPython(t)
	for _, c := range []struct {
		config string
		ranks  int64
		want   string
	}{
		{`"model_type": "gpt2", "n_layer": 1000000`, 1, "1000000 blocks are above the limit"},
		{quantized(`"quant_method": "compressed-tensors", "config_groups": {"a": {"targets": ["Linear"], "weights": {"num_bits": 8}}}, "ignore": [` + strings.Repeat(`"re:.*x", `, 70_000) + `"y"]`), 1, "limit of 2000 patterns"},
		{`"model_type": "llama", "x": [` + strings.Repeat("0,", 1_000_000) + `0]`, 1, "more than 600000 values"},
		{`"model_type": "mamba"`, 1, `config.json:1:16: unknown architecture "mamba"`},
		{`"model_type": "gemma3", "text_config": {"model_type": "gemma3n_text"}`, 1, `unknown architecture "gemma3n_text"`},
		{`"bos_token_id": 1`, 1, "there is no model_type"},
		{`"model_type": "llama"`, 1, "config.json:1:1: hidden_size is missing"},
		{dense("llama", 0, 1, 1, 1, 1), 1, "config.json:1:40: hidden_size must be positive"},
		{dense("llama", 64, 64, 1, 8, 3), 1, "3 key-value heads do not divide 8"},
		{llama, -2, "--tp must be at least 1"},
		{llama, 128, "--tp 128 does not divide num_attention_heads, which is 64"},
		{dense("llama", 4096, 12288, 1, 96, 8), 12, "--tp 12 neither divides the 8 key-value heads nor is a multiple"},
		{dense("llama", 4096, 11011, 1, 32, 8), 2, "--tp 2 does not divide intermediate_size"},
		{dense("qwen2", 8192, 29568, 80, 64, 8), 8, "mlp_out with --tp 8: k must be a multiple of 32, and 3696 is not"},
		{dense("qwen2", 8192, 29568, 80, 64, 8) + `, "quantization_config": {"quant_method": "awq"}`, 4,
			"k = 7392, which cuts a scale group of 128"},
		{quantized(`"quant_method": "fp8", "weight_block_size": [32, 32]`), 1,
			"q (model.layers.0.self_attn.q_proj): tuna has no format for fp8 weights in blocks of 32"},
		{quantized(`"quant_method": "hqq"`), 1, "no format for weights quantised by hqq"},
		{quantized(`"quant_method": "blockwise_int8", "weight_block_size": [64, 64]`), 1, "no format for int8 weights in blocks"},
		{quantized(`"quant_method": "modelopt"`), 1, "quant_algo is missing"},
		{quantized(`"quant_method": "gptq", "dynamic": {"-:(": {}}`), 1, "missing closing )"},
		{quantized(`"quant_method": "gptq", "dynamic": {"-:.*": {}}`), 1, "no quantised linear layer; --format lists every layer"},
		{mixtral + `, "quantization_config": {"quant_method": "gptq", "dynamic": {"-:.*w3": {}}}`, 1,
			"one layer made of int4 weights in groups of 128 and of 16-bit weights"},
		{dense("llama", 64, 64, 1_000_000, 8, 8), 1, "1000000 blocks are above the limit"},
		{dense("phi3", 64, 64, 1_000_000, 8, 8), 1, "1000000 blocks are above the limit"},
		{`"model_type": "mamba"`, 1, "python3 is not on the path: install it with PyTorch and transformers"},
		{quantized(`"quant_method": "gptq", "bits": 3`), 1, "no format for 3-bit weights"},
		{quantized(`"quant_method": "gptq", "group_size": 16`), 1, "group is 32, 64 or 128"},
		{`"model_type": "llama" "a": 1`, 1, "config.json:1: not valid"},
	} {
		_, err := convert(t, "{"+c.config+"}", Options{Ranks: c.ranks})
		wantMistake(t, err, c.want)
	}
}

func TestHoweverItWasSaved(t *testing.T) {
	clean := "{" + quantized(`"quant_method": "gptq"`) + "}"
	want, err := convert(t, clean, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, pairs := range [][]string{
		{`{"model`, "\ufeff{\r\n\t\"model", "\n", "\r\n\t"}, {": ", ":", ", ", ","}, {"8192", "8.192e3", "80", `"80"`, "64", "64.0"},
		{`{"model`, `{"_name_or_path": "模型\/\ud83e\udd99", "model`}, {`{"model`, `{"limit": [0.0, Infinity], "model`},
		{"llama", "LLaMA", "}}", ",},}"},
	} {
		if got, err := convert(t, strings.NewReplacer(pairs...).Replace(clean), Options{}); got != want {
			t.Errorf("%q: got %v\n%s", pairs, err, got)
		}
	}
}

func TestTargets(t *testing.T) {
	path := write(t, "{"+llama+`, "torch_dtype": "bfloat16"}`)
	const serving = "m: [1, 8, 16, 32, 64, 96, 128, 160, 192, 224, 256, 320, 384, 512, 640, 768, " +
		"1024, 1280, 1536, 2048, 2304, 3072, 4096, 8192]}\nshapes:\n"
	for target, want := range map[string]string{
		"":             "defaults: {format: int8, m: [1, 16]}\nshapes:\n  - {name: qkv, ",
		"transformers": "defaults: {format: int8, act: bf16, " + serving + "  - {name: qkv, ",
		"vLLM":         "defaults: {format: int8, act: bf16, " + serving + "  - {name: qkv, ",
	} {
		file, err := Shapes(t.Context(), path, Options{Target: target, Ranks: 1})
		if err != nil || !strings.Contains(file.Text, want) {
			t.Errorf("--for %s: got %v\n%s\nwant %s", target, err, file.Text, want)
		}
	}
	for want, o := range map[string]Options{
		`--for cannot be "vlm"; did you mean "vllm"?`: {Target: "vlm"},
		"--unfused does not go with --for vllm":       {Target: "vllm", Unfused: true},
		"--act-quant is for batches of 256 or more":   {ActQuant: "fp8"},
		"act_quant fp8 is for fp8, int4":              {Batches: []int64{256}, ActQuant: "fp8", Attributes: rules.Values{"format": "nf4"}},
		"--ep shares out experts, and this model has": {Ranks: 2, ExpertParallel: true},
	} {
		_, err := convertPath(t, path, o)
		wantMistake(t, err, want)
	}
}

func TestExpertsOfAnOddWidthAreLeftToTheEngine(t *testing.T) {
	withoutPython(t)
	odd := strings.Replace(mixtral, "14336", "704", 1)
	text, err := convert(t, "{"+odd+"}", Options{Target: forVLLM, Ranks: 8})
	check(t, err)
	if strings.Contains(text, "experts") || !strings.Contains(text, "qkv") {
		t.Errorf("want attention alone, got\n%s", text)
	}
	_, err = convert(t, "{"+with(odd, `"quant_method": "fp8"`)+"}", Options{Target: forVLLM, Ranks: 8})
	wantMistake(t, err, "k must be a multiple of 32, and 88 is not")
}
