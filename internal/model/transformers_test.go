package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
)

// built is a config, and what the real transformers makes of it.
type built struct {
	Config string             `json:"config"`
	Model  architecture.Model `json:"model"`
	Error  string             `json:"error"`
}

// familyConfig gives only the sizes that tuna demands, so that every default shows.
func familyConfig(modelType string) string {
	sizes := `"hidden_size": 6144, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 96, "pad_token_id": 0`
	if modelType == "ministral" { // transformers fails without it
		sizes += `, "head_dim": 64`
	}
	if architecture.Families[modelType].HasExperts {
		count := "num_experts"
		if strings.HasPrefix(modelType, "glm") {
			count = "n_routed_experts"
		} else if !strings.HasPrefix(modelType, "qwen") {
			count = "num_local_experts"
		}
		sizes += fmt.Sprintf(`, %q: 4, "num_experts_per_tok": 2, "moe_intermediate_size": 128`, count)
	}
	if strings.Contains(modelType, "_vl") || strings.HasPrefix(modelType, "glm4v") || modelType == "gemma3" {
		return fmt.Sprintf(`{"model_type": %q, "text_config": {%s}}`, modelType, sizes)
	}
	return fmt.Sprintf(`{"model_type": %q, %s}`, modelType, sizes)
}

// familyVariants has the keys that each variant of a family's config adds.
var familyVariants = map[string]string{
	"family ":         "",
	"with biases ":    `"attention_bias": true, "mlp_bias": true, "qkv_bias": true, "hidden_act": "gelu_new", "hidden_activation": "silu", `,
	"without biases ": `"attention_bias": false, "mlp_bias": false, "qkv_bias": false, "hidden_act": "gelu", "hidden_activation": "relu", `,
}

// expertTypes have between them every way in which a config places its experts.
var expertTypes = strings.Fields(`afmoe deepseek_v3 ernie4_5_moe exaone_moe gpt_oss jamba llama4 minimax minimax_m2
	nemotron_h olmoe phimoe qwen3_5_moe`)

var otherConfigs = map[string]string{
	"latent attention": `{"model_type": "deepseek_v3", "num_hidden_layers": 4}`,
	"linear attention": `{"model_type": "qwen3_5", "text_config": {"num_hidden_layers": 4}}`,
	"keys as values": `{"model_type": "gemma4_text", "num_hidden_layers": 6,
		"attention_k_eq_v": true, "num_global_key_value_heads": 2,
		"hidden_size_per_layer_input": 0, "enable_moe_block": true, "num_experts": 64, "top_k_experts": 4, "moe_intermediate_size": 128}`,
	"transposed layers": `{"model_type": "gpt2", "n_layer": 2}`,
	"a state space":     `{"model_type": "mamba2", "num_hidden_layers": 2}`,
	"unusual experts":   `{"model_type": "jetmoe", "num_hidden_layers": 2}`,
	"stored names": `{"model_type": "minimax_m2", "num_hidden_layers": 2,
		"quantization_config": {"quant_method": "gptq", "dynamic": {"-:.*self_attn": {}, "-:.*\\.0\\.block_sparse_moe": {}}}}`,
}

var python = cmp.Or(os.Getenv("TUNA_PYTHON"), "python3")

var hasTransformers = sync.OnceValue(func() bool {
	const probe = "from importlib.metadata import version as v; v('torch'); assert int(v('transformers').split('.')[0]) >= 5"
	return exec.Command(python, "-c", probe).Run() == nil
})

func needTransformers(t *testing.T) {
	t.Helper()
	if !hasTransformers() {
		t.Skip("needs PyTorch and transformers 5 in python3 or TUNA_PYTHON")
	}
}

var buildAll = sync.OnceValues(func() (map[string]built, error) {
	configs := map[string]json.RawMessage{}
	for name := range architecture.Families {
		for variant, keys := range familyVariants {
			configs[variant+name] = []byte(strings.Replace(familyConfig(name), `"hidden_size"`, keys+`"hidden_size"`, 1))
			delete(configs, variant+"chatglm") // transformers has none
		}
	}
	for _, name := range expertTypes {
		configs[name] = fmt.Appendf(nil, `{"model_type": %q}`, name)
	}
	for name, config := range otherConfigs {
		configs[name] = []byte(config)
	}
	request, err := json.Marshal(configs)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(python, "testdata/describe_all.py")
	cmd.Stdin = bytes.NewReader(request)
	var log strings.Builder
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &log)
	}
	var all map[string]built
	return all, json.Unmarshal(output, &all)
})

func build(t *testing.T, name string) built {
	t.Helper()
	needTransformers(t)
	all, err := buildAll()
	check(t, err)
	if all[name].Error != "" {
		t.Fatalf("%s: %s", name, all[name].Error)
	}
	return all[name]
}

// outline is what tuna uses of each weight, with names that start at the block's number.
func outline(weights []architecture.Weight) []string {
	fromBlock := func(name string) string { return name[strings.Index(name, "layers.")+len("layers."):] }
	var lines []string
	for _, w := range weights {
		line := fmt.Sprintf("%s %dx%d %d/%d down=%v", fromBlock(w.Name()), w.N, w.K, w.TopK, w.Experts, w.Down)
		for _, stored := range w.StoredModules() {
			line += " " + fromBlock(stored)
		}
		if w.Role().Split == architecture.SplitKeyValueHeads {
			line += fmt.Sprint(" heads of ", w.HeadSize)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func TestFamiliesAreWhatTransformersBuilds(t *testing.T) {
	for name := range architecture.Families {
		if name == "chatglm" {
			continue
		}
		want := build(t, "family "+name)
		c, err := config.Open(write(t, want.Config))
		check(t, err)
		f, _ := architecture.FamilyOf(c)
		got, err := architecture.FamilyModel(c, f)
		check(t, err)
		if diff := gocmp.Diff(outline(want.Model.Weights), outline(got.Weights)); diff != "" || len(got.Weights) == 0 {
			t.Errorf("%s (-transformers +tuna):\n%s", name, diff)
		}
	}
}

func TestFamiliesHaveTheBiasesAndGatesThatTransformersBuilds(t *testing.T) {
	epilogues := func(m architecture.Model) (lines []string) {
		for _, w := range m.Weights {
			lines = append(lines, fmt.Sprintf("%s bias=%v gate=%s", w.Path, w.Bias, w.Gate))
		}
		slices.Sort(lines)
		return lines
	}
	for name := range architecture.Families {
		for variant := range familyVariants {
			if name == "chatglm" {
				continue
			}
			want := build(t, variant+name)
			hasGate := slices.ContainsFunc(want.Model.Weights, func(w architecture.Weight) bool { return w.Gate != "" })
			if variant+name == "without biases gemma" && !hasGate {
				continue // transformers 5.17 takes Gemma's "gelu" for the exact one, and the table follows later releases
			}
			c, err := config.Open(write(t, want.Config))
			check(t, err)
			f, _ := architecture.FamilyOf(c)
			got, err := architecture.FamilyModel(c, f)
			check(t, err)
			if diff := gocmp.Diff(epilogues(want.Model), epilogues(got)); diff != "" {
				t.Errorf("%s%s (-transformers +tuna):\n%s", variant, name, diff)
			}
		}
	}
}

func TestExpertsFromKeysAreWhatTransformersBuilds(t *testing.T) {
	routed := func(m architecture.Model) []string {
		return outline(slices.DeleteFunc(slices.Clone(m.Weights), func(w architecture.Weight) bool { return w.Experts == 0 }))
	}
	for _, name := range expertTypes {
		want := build(t, name)
		c, err := config.Open(write(t, want.Config))
		check(t, err)
		got, err := architecture.ExpertsModel(c)
		check(t, err)
		if diff := gocmp.Diff(routed(want.Model), routed(got)); diff != "" || !hasExperts(got) || !architecture.KeysDescribeExperts(c) {
			t.Errorf("%s (-transformers +tuna):\n%s", name, diff)
		}
	}
}

// useScript makes TUNA_PYTHON a shell script.
func useScript(t *testing.T, body string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "python")
	check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
	t.Setenv("TUNA_PYTHON", path)
}

// convertBuilt runs Shapes with an interpreter that repeats what the real transformers said before.
func convertBuilt(t *testing.T, name string, o Options) (string, error) {
	t.Helper()
	b := build(t, name)
	listing, err := json.Marshal(map[string]architecture.Model{"result": b.Model})
	check(t, err)
	useScript(t, "head -n 1 <&3; cat '"+write(t, string(listing))+"' >&4")
	return convert(t, otherConfigs[name], o)
}

func TestOtherArchitectures(t *testing.T) {
	for _, c := range []struct {
		name string
		Options
		want string
	}{
		{"latent attention", Options{Ranks: 8}, "qkv_a 2112x7168*4, q_b 3072x1536*4, kv_b 4096x512*4, attn_out 7168x2048*4, " +
			"mlp_in 4608x7168*3, mlp_out 7168x2304*3, shared_in 512x7168*1, shared_out 7168x256*1, " +
			"experts_in 512x7168*1 8/256 up, experts_out 7168x256*1 8/256 down"},
		{"linear attention", Options{Ranks: 2}, "linear_out 4096x2048*3, linear_qkvz 6144x4096*3, linear_ba 32x4096*3, " +
			"qkv 5120x4096*1, attn_out 4096x2048*1, mlp_in 12288x4096*4, mlp_out 4096x6144*4"},
		{"keys as values", Options{Ranks: 4}, "qkv 1024x2304*5, attn_out 2304x512*5, qkv 2048x2304*1, attn_out 2304x1024*1, " +
			"mlp_in 4608x2304*6, mlp_out 2304x2304*6, experts_in 64x2304*6 4/64 up, experts_out 2304x32*6 4/64 down"},
		{"transposed layers", Options{}, "attn_c_attn 2304x768*2, attn_c_proj 768x768*2, mlp_c_fc 3072x768*2, mlp_c_proj 768x3072*2"},
		{"stored names", Options{}, "experts_in 3072x3072*1 8/256 up, experts_out 3072x1536*1 8/256 down"},
	} {
		text, err := convertBuilt(t, c.name, c.Options)
		check(t, err)
		if got := summary(readBack(t, text)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
	_, err := convertBuilt(t, "a state space", Options{Ranks: 2})
	wantMistake(t, err, "mixer_in_proj with --tp 2: tuna cannot tell how it is split over ranks")
}

func TestEnginesFallBackOnTransformers(t *testing.T) {
	text, err := convertBuilt(t, "unusual experts", Options{Target: forVLLMMoE})
	check(t, err)
	if !strings.HasSuffix(text, "shapes:\n  - {name: experts, n: 5632, k: 2048, experts: 8, top_k: 2, count: 2}\n") {
		t.Errorf("got\n%s", text)
	}
}

func TestACheckpointsOwnCodeNeverRuns(t *testing.T) {
	needTransformers(t)
	const code = "open('ran', 'w')\n"
	const autoMap = `"auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}`
	t.Chdir(folder(t, map[string]string{
		"config.json":     `{"model_type": "phi3", "num_hidden_layers": 2, ` + autoMap + "}",
		"novel.json":      `{"model_type": "novel", ` + autoMap + "}",
		"own.py":          code,
		"transformers.py": code,
	}))
	file, err := convertPath(t, ".", Options{Ranks: 2})
	check(t, err)
	const want = "attn_out 3072x1536*2, qkv 4608x3072*2, mlp_in 8192x3072*2, mlp_out 3072x4096*2"
	if got := summary(readBack(t, file.Text)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	_, err = convertPath(t, "novel.json", Options{})
	wantMistake(t, err, "has no class for it, and a checkpoint's own code is never run")
	if _, err := os.Stat("ran"); err == nil {
		t.Error("the checkpoint's code ran")
	}
}

func TestAnInterpreterThatFailsIsNamed(t *testing.T) {
	for body, want := range map[string]string{
		"echo Traceback >&2; echo No module named torch >&2; exit 1": "No module named torch. Set TUNA_PYTHON",
		"echo hello": "python gave no answer",
	} {
		useScript(t, body)
		_, err := convert(t, `{"model_type": "phi3"}`, Options{})
		wantMistake(t, err, want)
	}
}
