package enginetest

import (
	"maps"
	"strings"
	"testing"
)

const (
	mixtral = "n=7168 k=4096 experts=8 top_k=2"
	qwen    = "n=768 k=2048 experts=128 top_k=8"
)

func TestProblemsThatNoEngineRunsAreRefused(t *testing.T) {
	for problem, reason := range map[string]string{
		"n=96 k=256 experts=8 top_k=2 format=int4": "the group divides n and k",
		"n=256 k=256 experts=1 top_k=2":            "top_k is at most",
		mixtral + " format=fp8_tensor zeros=true":  "zeros is for int4",
		mixtral + " group=64":                      "group is for",
		mixtral + " shared=1 ep=2":                 "needs ep 1",
		mixtral + " format=int8_block":             "vLLM has no int8_block",
	} {
		if _, err := bind("vllm", "m=1 "+problem, h100); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", problem, err, reason)
		}
	}
	if _, err := bind("sglang", "m=1 format=fp8_block "+qwen, card("a6000")); err == nil {
		t.Error("fp8 is accepted on sm_86")
	}
}

func TestStepsThatDoNotSuitTheScalesAreIllegal(t *testing.T) {
	for problem, longest := range map[string]int64{
		qwen + " format=fp8_block":                            128,
		qwen + " format=fp8_block group=64":                   64,
		"n=192 k=2048 experts=8 top_k=2 format=int4 group=64": 64,
		qwen + " format=int4 group=32":                        256,
	} {
		for _, engine := range engines {
			in := ok(bind(engine, "m=16 "+problem, h100))
			for step := int64(32); step <= 256; step *= 2 {
				config := maps.Clone(in.Default)
				config["BLOCK_SIZE_K"] = step
				if err := in.Check(config); (err == nil) != (step <= longest) {
					t.Errorf("%s, %s, BLOCK_SIZE_K=%d: %v", engine, problem, step, err)
				}
			}
		}
	}
}
