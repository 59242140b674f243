package model

import (
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

func TestWhatEachTargetFuses(t *testing.T) {
	withoutPython(t)
	qwen2 := dense("qwen2", 256, 512, 1, 8, 8)
	batches := []int64{16, 256}
	for _, c := range []struct {
		config  string
		options Options
		want    []string
	}{
		{qwen2, Options{Target: "transformers"}, []string{"qkv, n: 768, k: 256, bias: true,", "mlp_in, n: 1024, k: 256, gate: silu,"}},
		{qwen2, Options{Target: "transformers", Unfused: true}, []string{"q, n: 256, k: 256, count", "mlp_gate, n: 512, k: 256, count"}},
		{qwen2, Options{Target: "vllm"}, []string{"qkv, n: 768, k: 256, count", "mlp_in, n: 1024, k: 256, gate: silu,"}},
		{qwen2 + `, "hidden_act": "relu"`, Options{Target: "transformers"}, []string{"mlp_gate, n: 512, k: 256, count"}},
		{qwen2, Options{Target: "transformers", Attributes: rules.Values{"format": "nvfp4"}},
			[]string{"q, n: 256, k: 256, bias: true,", "mlp_up, n: 512, k: 256, count"}},
		{qwen2 + `, "quantization_config": {"quant_method": "gptq", "desc_act": true}`, Options{Target: "transformers"},
			[]string{"k, n: 256, k: 256, bias: true,", "mlp_gate, n: 512, k: 256, count"}},
		{mixtral, Options{Target: "vllm"}, []string{"mode: up, gate: silu,", "mode: down, count"}},
		{mixtral, Options{}, []string{"mode: up, count"}},
		{qwen2, Options{Target: "transformers", ActQuant: " INT8"}, []string{"gate: silu, count", "gate: silu, act_quant: int8, m: [256],"}},
	} {
		c.options.Batches = batches
		file, err := convertPath(t, write(t, "{"+c.config+"}"), c.options)
		check(t, err)
		for _, want := range c.want {
			if !strings.Contains(file.Text, want) {
				t.Errorf("%+v lacks %q:\n%s", c.options, want, file.Text)
			}
		}
	}
}

func TestEightBitCheckpointsKeepTheirFormat(t *testing.T) {
	withoutPython(t)
	for settings, want := range map[string]string{
		`"quant_method": "fp8"`:                                             "{format: fp8, m:",
		`"quant_method": "fp8", "weight_block_size": [128, 128]`:            "{format: fp8, group: 128, block_rows: 128, m:",
		compressed(`"num_bits": 8, "type": "float"`):                        "{format: fp8, m:",
		`"quant_method": "gptq", "bits": 8`:                                 "{format: int8, group: 128, m:",
		`"quant_method": "gptq", "bits": 8, "sym": false, "desc_act": true`: "{format: int8, group: 128, zeros: true, act_order: true, m:",
	} {
		text, err := convert(t, "{"+quantized(settings)+"}", Options{})
		if err != nil || !strings.Contains(text, want) {
			t.Errorf("%s: got %v\n%s\nwant %s", settings, err, text, want)
		}
	}
}
