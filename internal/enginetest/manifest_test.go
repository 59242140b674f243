package enginetest

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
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

// The recordings hold the times of all 1,920 configs of vLLM's tuning script, for Mixtral on an H100.
func TestPruningKeepsTheFastestAndDropsWhatCannotFit(t *testing.T) {
	for _, m := range []int{1, 16, 64, 256, 1024, 4096} {
		file, err := os.Open(fmt.Sprintf("../../../shared/spaces/triton-moe/m%04d.t4.json.gz", m))
		if err != nil {
			t.Skip("the recordings are not here")
		}
		defer file.Close()
		var recording struct {
			Results []struct {
				Configuration rules.Values
				Measurements  []struct{ Value float64 } // none if it needs too much shared memory
			}
		}
		must(t, json.NewDecoder(ok(gzip.NewReader(file))).Decode(&recording))

		space := ok(ok(bind("vllm", fmt.Sprint("m=", m, " ", mixtral), h100)).Space(nil))
		best := math.Inf(1)
		bestKept := math.Inf(1)
		for _, result := range recording.Results {
			point, _ := space.Locate(result.Configuration)
			kept := space.Legal(point)
			if kept && len(result.Measurements) == 0 {
				t.Errorf("m=%d: %v is searched, and does not fit", m, result.Configuration)
			}
			for _, time := range result.Measurements {
				best = min(best, time.Value)
				if kept {
					bestKept = min(bestKept, time.Value)
				}
			}
		}
		if bestKept > 1.005*best {
			t.Errorf("m=%d: the best config that is searched takes %.3f times the best", m, bestKept/best)
		}
	}
}
