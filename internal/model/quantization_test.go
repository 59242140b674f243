package model

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

var small = dense("llama", 256, 512, 12, 4, 2)

// folder writes a checkpoint's files, and returns where they are.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// brief shortens the usual formats of a formatSummary.
var brief = strings.NewReplacer(" format=int4 group=128", "", " zeros=true", "", "format=", "")

func TestEachLayerHasItsOwnFormat(t *testing.T) {
	const (
		gptq       = `"quant_method": "gptq", `
		compressed = `"quant_method": "compressed-tensors", "config_groups": {
			"a": {"targets": ["Linear"], "weights": {"num_bits": 4, "group_size": 128}}`
		int8 = `"weights": {"num_bits": 8, "strategy": "channel"}`
	)
	for name, c := range map[string][2]string{
		"the first pattern counts": {
			gptq + `"dynamic": {".*\\.0\\.mlp": {"bits": 8, "group_size": -1}, "-:.*mlp": {}}`,
			"qkv*12, attn_out*12, mlp_in*1 int8, mlp_out*1 int8",
		},
		"a pattern starts at the start": {gptq + `"dynamic": {"-:mlp": {}}`, "qkv*12, attn_out*12, mlp_in*12, mlp_out*12"},
		"a pattern may look ahead":      {gptq + `"dynamic": {"-:^(?!.*down_proj)": {}}`, "mlp_out*12"},
		"optimum's list": {gptq + `"modules_in_block_to_quantize": [["self_attn.o_proj"], ["mlp.down_proj"]]`,
			"attn_out*12, mlp_out*12"},
		"unlike parts stay apart": {gptq + `"dynamic": {"-:.*v_proj": {}, "-:.*mlp": {}}`, "q*12, k*12, attn_out*12"},
		"a block, but not those that begin alike": {
			gptq + `"modules_to_not_convert": ["model.layers.1", "self_attn"]`, "mlp_in*11, mlp_out*11",
		},
		"a router is not gate_proj": {
			`"quant_method": "awq", "modules_to_not_convert": ["mlp.gate", "model.layers.*.mlp.gate", "_attn"]`,
			"mlp_in*12, mlp_out*12",
		},
		"transformers' patterns": {
			`"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn"]`, "mlp_in*12 mxfp4, mlp_out*12 mxfp4",
		},
		"a name before a pattern before the class": {
			compressed + `, "b": {"targets": ["re:.*down_proj"], ` + int8 + `}, "c": {"targets": ["model.layers.3.mlp.down_proj"],
				"weights": {"num_bits": 4, "group_size": 32}}}, "ignore": ["re:.*self_attn"]`,
			"mlp_in*12, mlp_out*11 int8, mlp_out*1 int4 group=32",
		},
		"auto-round's extra_config": {
			`"quant_method": "auto-round", "block_name_to_quantize": "model.layers", "extra_config": {
				"model.layers.0.mlp.down_proj": {"group_size": 64}, ".*self_attn.*": {"bits": 16, "data_type": "float"}}`,
			"mlp_in*12, mlp_out*1 int4 group=64, mlp_out*11",
		},
		"ModelOpt's wildcards": {
			`"quant_algo": "NVFP4", "ignore": ["*self_attn*", "model.layers.1?.mlp"]`, "mlp_in*10 nvfp4, mlp_out*10 nvfp4",
		},
		"ModelOpt's mixed precision": {
			`"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION",
				"quantized_layers": {"model.layers.2.mlp.down_proj": {"quant_algo": "W4A16_NVFP4"}}`,
			"mlp_out*1 nvfp4",
		},
	} {
		got := brief.Replace(formatSummary(jobs(t, small+`, "quantization_config": {`+c[0]+"}", Options{})))
		if got != c[1] {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c[1])
		}
	}
}

func TestAMultimodalModelsBlocksGoByEveryPrefix(t *testing.T) {
	for _, prefix := range []string{"model", "model.language_model", "language_model.model"} {
		config := fmt.Sprintf(`"model_type": "llava", "text_config": {%s},
			"quantization_config": {"quant_method": "gptq", "dynamic": {"-:%s.layers.0.": {}}}`, small, prefix)
		if got := brief.Replace(formatSummary(jobs(t, config, Options{}))); !strings.HasPrefix(got, "qkv*11, ") {
			t.Errorf("%s: got %s", prefix, got)
		}
	}
}

func TestSidecars(t *testing.T) {
	for name, c := range map[string][2]string{
		"quantize_config.json": {`{"bits": 4, "group_size": 64}`, "qkv*12 format=int4 group=64,"},
		"quant_config.json":    {`{"w_bit": 4, "q_group_size": 32, "zero_point": true}`, "qkv*12 format=int4 group=32 zeros=true,"},
		"hf_quant_config.json": {`{"quantization": {"quant_algo": "NVFP4", "exclude_modules": ["model.layers.0*"]}}`,
			"qkv*11 format=nvfp4,"},
	} {
		dir := folder(t, map[string]string{"config.json": "{" + small + "}", "other.json": "{" + small + "}", name: c[0]})
		for file, want := range map[string]string{"": c[1], "config.json": c[1], "other.json": "qkv*12 format=int8,"} {
			result, err := convertPath(t, filepath.Join(dir, file), Options{})
			check(t, err)
			if got := formatSummary(readBack(t, result.Text)); !strings.HasPrefix(got, want) {
				t.Errorf("%q beside %s: got %s, want %s", file, name, got, want)
			}
		}
	}
	_, err := convertPath(t, folder(t, map[string]string{"config.json": "{" + small + "}", "hf_quant_config.json": "{"}), Options{})
	wantMistake(t, err, "hf_quant_config.json:2: not valid")
}

func TestIntegerWeightsRunWithoutTheirQuantisedActivations(t *testing.T) {
	for quantization, want := range map[string]string{
		compressedW8A8(`"type": "int", "strategy": "channel"`):          "qkv*12 format=int8,",
		`"quant_method": "w8a8_int8"`:                                   "qkv*12 format=int8,",
		`"quant_method": "auto-round", "act_bits": 8, "group_size": 64`: "qkv*12 format=int4 group=64,",
	} {
		file, err := convertPath(t, write(t, "{"+with(small, quantization)+"}"), Options{})
		check(t, err)
		got := formatSummary(readBack(t, file.Text))
		if !strings.HasPrefix(got, want) || len(file.Notes) != 1 || !strings.Contains(file.Notes[0], "keep them in 16 bits") {
			t.Errorf("%s: got %s and the notes %q, want %s and one note", quantization, got, file.Notes, want)
		}
	}
}

func TestAChosenFormatListsEveryLayer(t *testing.T) {
	file, err := convertCase(t, "gptq-dynamic", Options{Attributes: rules.Values{"format": "INT4"}})
	check(t, err)
	const want = "qkv*2, attn_out*2, mlp_in*2, mlp_out*2 int4 group=32"
	if got := brief.Replace(formatSummary(readBack(t, file.Text))); got != want || len(file.Notes) > 0 {
		t.Errorf("got %s and the notes %q, want %s", got, file.Notes, want)
	}
}

// Each value of a config in turn is replaced by one of the wrong kind.
func TestAnyWrongValueIsAMistakeAndNoCrash(t *testing.T) {
	withoutPython(t)
	const experts = `"architectures": ["Glm4MoeForCausalLM"], "hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 2,
		"num_attention_heads": 8, "moe_intermediate_size": 256, "n_routed_experts": 4, "num_experts_per_tok": 2, "moe_layer_freq": 1`
	value := regexp.MustCompile(`: ("[^"]*"|\d+|\[[^\]]*\]|\{[^{}]*\})`)
	for i, quantization := range []string{
		`"quant_method": "gptq", "bits": 4, "group_size": 32, "dynamic": {"x": {}}, "modules_in_block_to_quantize": ["proj"]`,
		`"quant_method": "auto-round", "bits": 8, "data_type": "fp", "group_size": [32, 32], "extra_config": {"x*": {}}`,
		`"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": {"x": {}}, "exclude_modules": ["x*"]}`,
		compressedW8A8(`"type": "float", "strategy": "block", "block_structure": [64, 64]`),
	} {
		config := "{" + with(experts, quantization) + "}"
		for _, place := range value.FindAllStringSubmatchIndex(config, -1) {
			if i > 0 && place[0] < len(experts) {
				continue
			}
			for _, wrong := range []string{"null", "0", `"["`, "[[null]]", "{}"} {
				changed := config[:place[2]] + wrong + config[place[3]:]
				_, err := convert(t, changed, Options{Target: forSGLangMoE, Ranks: 2})
				if err != nil && !input.IsMistake(err) {
					t.Errorf("%v, for %s", err, changed)
				}
			}
		}
	}
}
