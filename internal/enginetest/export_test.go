package enginetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// layer is a problem without its batch size, and what the engines call its format.
type layer struct {
	problem string
	flags   map[string]any
}

func formats(engine string) []layer {
	layers := []layer{
		{problem: "n=256 experts=8"},
		{problem: "n=256 experts=4 ep=2 act=fp16"},
		{problem: "n=256 experts=8 format=fp8_tensor", flags: map[string]any{"use_fp8_w8a8": true}},
		{problem: "n=384 experts=8 format=fp8_channel", flags: map[string]any{"use_fp8_w8a8": true, "per_channel_quant": true}},
		{problem: "n=256 experts=8 format=fp8_block", flags: map[string]any{"use_fp8_w8a8": true, "block_shape": []int{128, 128}}},
		{problem: "n=384 experts=8 format=int8_channel", flags: map[string]any{"use_int8_w8a8": true, "per_channel_quant": true}},
		{problem: "n=256 experts=8 format=int8", flags: map[string]any{"use_int8_w8a16": true}},
		{problem: "n=384 experts=8 format=int8 group=64", flags: map[string]any{"use_int8_w8a16": true, "block_shape": []int{0, 64}}},
		{problem: "n=256 experts=8 format=int4 zeros=true", flags: map[string]any{"use_int4_w4a16": true, "block_shape": []int{0, 128}}},
	}
	if engine == "sglang" {
		flags := map[string]any{"use_int8_w8a8": true, "block_shape": []int{128, 128}}
		layers = append(layers, layer{problem: "n=256 experts=8 format=int8_block", flags: flags})
	}
	return layers
}

// winner gives a problem a random legal config.
func winner(engine, problem string, gpu gpus.Spec, rng *rand.Rand) paramstore.Update {
	in := ok(bind(engine, problem, gpu))
	space := ok(in.LegalSpace(nil))
	build := paramstore.Build{Source: in.Kernel.Hash}
	return paramstore.Update{
		Problem: paramstore.Problem{
			Key: parammap.NewKey(gpu, in.Kernel.Name, in.Problem, false),
			GPU: gpu, Values: in.Problem, Origin: in.Kernel.Origin, Rules: in.Kernel.Rules, Build: build,
		},
		Winner: &paramstore.Winner{Config: space.Config(space.Sample(rng)), Build: build, TimeUS: 1, Trials: 1},
	}
}

func folderWithStore(t *testing.T, updates ...paramstore.Update) string {
	folder := t.TempDir()
	store := ok(paramstore.Open(filepath.Join(folder, "tuna.db"), paramstore.Options{}))
	must(t, errors.Join(store.Commit(updates...), store.Close()))
	return folder
}

// lookUp returns, for each case, the configs with which the engine would launch its kernel.
func lookUp(t *testing.T, engine, folder string, cases []map[string]any) (launches [][]rules.Values) {
	var diagnostics bytes.Buffer
	cmd := exec.CommandContext(t.Context(), python, "testdata/look_up.py", engine)
	cmd.Env = append(os.Environ(), "VLLM_TUNED_CONFIG_FOLDER="+folder, "SGLANG_MOE_CONFIG_DIR="+folder, "CUDA_VISIBLE_DEVICES=")
	cmd.Stdin = bytes.NewReader(ok(json.Marshal(cases)))
	cmd.Stderr = &diagnostics
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err, &diagnostics)
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n") // vLLM logs to stdout
	must(t, json.Unmarshal([]byte(lines[len(lines)-1]), &launches))
	return launches
}

func TestTheEngineFindsAndReadsEveryExportedFile(t *testing.T) {
	renamed := h100
	renamed.Name = "NVIDIA H200 NVL" // vLLM files it under NVIDIA_H200
	eachEngine(t, func(t *testing.T, engine string) {
		rng := rand.New(rand.NewPCG(1, 2))
		var updates []paramstore.Update
		var cases []map[string]any
		add := func(l layer, gpu gpus.Spec) {
			for _, m := range []int{1, 64, 4096} {
				u := winner(engine, fmt.Sprintf("m=%d k=512 top_k=2 %s", m, l.problem), gpu, rng)
				updates = append(updates, u)
				c := map[string]any{"gpu": gpu.Name, "flags": l.flags}
				maps.Copy(c, u.Problem.Values)
				cases = append(cases, c)
			}
		}
		for _, l := range formats(engine) {
			add(l, h100)
		}
		add(layer{problem: "n=512 experts=8"}, renamed)
		folder := folderWithStore(t, updates...)
		output, status := tuna(t, folder, nil, "export", "--format", engine+"-moe", "-o", "configs")
		if status != 0 {
			t.Fatal(output)
		}
		wantText(t, output, "serve with: ", filepath.Join(folder, "configs"), "backend triton")

		for i, launches := range lookUp(t, engine, filepath.Join(folder, "configs"), cases) {
			p := updates[i].Problem
			if p.Values["format"] == "int4" && p.Values["m"] == int64(1) && strings.Contains(output, "up to 24 tokens on a CUDA kernel") {
				if tile, chosen := launches[0]["BLOCK_SIZE_K"]; chosen {
					t.Errorf("%v: the CUDA kernel is given Triton's BLOCK_SIZE_K, %v", p.Key, tile)
				}
				continue
			}
			want := wantedLaunches(engine, updates[i].Winner.Config)
			if launches[0]["USE_TMA"] == nil { // the release has none for the up projection
				delete(want[0], "USE_TMA")
			}
			if !slices.EqualFunc(launches, want, maps.Equal) {
				t.Errorf("%v: the engine takes %v, want %v", p.Key, launches, want)
			}
		}
	})
}

func wantedLaunches(engine string, winner rules.Values) []rules.Values {
	config := maps.Clone(winner)
	if engine == "vllm" {
		config["SPLIT_K"] = int64(1)
		return []rules.Values{config}
	}
	delete(config, "down_USE_TMA")
	delete(config, "USE_TMA")
	return []rules.Values{winner, config}
}

func TestOtherBatchSizesKeepTheirConfigs(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		rng := rand.New(rand.NewPCG(1, 2))
		first, second := winner(engine, "m=5 "+qwen, h100, rng), winner(engine, "m=64 "+qwen, h100, rng)
		configs := filepath.Join(t.TempDir(), "configs")
		var cases []map[string]any
		for _, m := range []int{5, 64, 2048} {
			c := map[string]any{"gpu": h100.Name, "flags": nil}
			maps.Copy(c, first.Problem.Values)
			c["m"] = m
			cases = append(cases, c)
		}
		loser := winner(engine, "m=2048 "+qwen, h100, rng)
		loser.Winner.Config, loser.Winner.DefaultUS = second.Winner.Config, 0.5
		for _, u := range []paramstore.Update{first, second} {
			if output, status := tuna(t, folderWithStore(t, u, loser), nil, "export", "--format", engine+"-moe", "-o", configs); status != 0 {
				t.Fatal(output)
			}
		}
		launches := lookUp(t, engine, configs, cases)
		for i, u := range []paramstore.Update{first, second} {
			if want := wantedLaunches(engine, u.Winner.Config); !slices.EqualFunc(launches[i], want, maps.Equal) {
				t.Errorf("%v: the engine takes %v, want %v", u.Problem.Key, launches[i], want)
			}
		}
		if maps.Equal(launches[2][0], launches[1][0]) {
			t.Errorf("2048 tokens get the winner of 64, and not the engine's own config: %v", launches[2])
		}
	})
}

func TestReplayedWinnersAreRefused(t *testing.T) {
	replayed := winner("vllm", "m=1 "+qwen, h100, rand.New(rand.NewPCG(1, 2)))
	replayed.Problem.Key.Replayed = true
	output, _ := tuna(t, folderWithStore(t, replayed), nil, "export", "--format", "vllm-moe")
	wantText(t, output, "was not verified on a card")
}

func TestTheServeCommandAsksForTritonWhereVLLMWouldPickAnother(t *testing.T) {
	need(t, "vllm")
	t.Parallel()
	folder := folderWithStore(t, winner("vllm", "m=64 format=int4 "+qwen, h100, rand.New(rand.NewPCG(1, 2))))
	output, _ := tuna(t, folder, nil, "export", "--format", "vllm-moe")
	wantText(t, output, "picks its MARLIN kernel", "vllm serve MODEL --")
}

func TestTwoLayersWithOneFileNameAreRefused(t *testing.T) {
	need(t, "sglang")
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 2))
	folder := folderWithStore(t, winner("sglang", "m=1 "+qwen, h100, rng), winner("sglang", "m=1 act=fp16 "+qwen, h100, rng))
	output, status := tuna(t, folder, nil, "export", "--format", "sglang-moe", "-o", "configs")
	wantText(t, output, "E=128,N=768,device_name=NVIDIA_H100_80GB_HBM3.json", "act=fp16", "--set")
	if _, err := os.Stat(filepath.Join(folder, "configs")); status != 2 || err == nil {
		t.Errorf("the status is %d, and of the folder: %v", status, err)
	}
}

func TestExportNeedsWinnersOfItsEngine(t *testing.T) {
	folder := folderWithStore(t, winner("vllm", "m=1 "+qwen, h100, rand.New(rand.NewPCG(1, 2))))
	output, status := tuna(t, folder, nil, "export", "--format", "sglang-moe")
	wantText(t, output, "--for sglang-moe")
	if status != 2 {
		t.Errorf("the status is %d", status)
	}
}
