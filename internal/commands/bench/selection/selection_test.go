package selection

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func card(name string) gpus.Spec {
	spec, _ := gpus.Find(name)
	return spec
}

func job(kernel, problem string) shapes.Job {
	k := must(kernels.Load(kernel))
	return shapes.Job{Name: "layer", Kernel: k, Problem: must(k.Rules.Problem(must(rules.ParseValues(problem))))}
}

func record(j shapes.Job, gpu string, replayed bool, source string) paramstore.Problem {
	return paramstore.Problem{
		Key: parammap.NewKey(card(gpu), j.Kernel.Name, j.Problem, replayed), Values: j.Problem, Origin: j.Kernel.Origin, Trials: 7,
		Winner: &paramstore.Winner{Config: rules.Values{"split": int64(3)}, Build: paramstore.Build{Source: source}},
	}
}

func TestBuild_TakesOnlyThisCardsMeasuredWinners(t *testing.T) {
	fresh := job("gemm", "m=1 n=64 k=64")
	stale := job("gemm", "m=2 n=64 k=64")
	other := job("gemm", "m=3 n=64 k=64")
	request := Request{GPU: card("h100"), Winners: true, Stored: []paramstore.Problem{
		record(fresh, "h100", false, fresh.Kernel.Hash), record(stale, "h100", false, "old"),
		record(other, "h100", true, ""), record(other, "h200", false, ""),
	}}
	got := must(Build(request))
	if len(got) != 2 {
		t.Fatalf("%+v", got)
	}
	if p := got[0]; p.Candidates[0].Config["split"] != int64(3) || p.Trials != 7 || p.Notes != nil {
		t.Errorf("%+v", *p)
	}
	if p := got[1]; !strings.Contains(p.Notes[0], "stale") {
		t.Errorf("%+v", *p)
	}
	request.Jobs = []shapes.Job{other}
	if p := must(Build(request))[0]; !strings.Contains(fmt.Sprint(p.Err), "no winner") {
		t.Errorf("%+v", *p)
	}
	request.Jobs = nil
	request.GPU = card("t4")
	if _, err := Build(request); !input.IsMistake(err) {
		t.Error(err)
	}
}

func TestBuild_TypedConfigs(t *testing.T) {
	jobs := []shapes.Job{job("gemm", "m=16 n=64 k=64"), job("mlp", "m=16 n=64 k=64"), job("gemm", "m=16 n=64 k=64 act=bf16")}
	got := must(Build(Request{GPU: card("v100"), Jobs: jobs, Typed: []string{"Default", "variant=MMA, split=2"}}))
	gemm := got[0]
	if gemm.Candidates[0].Config.String() != gemm.Instance.Default.String() || gemm.Candidates[1].Config["variant"] != "mma" {
		t.Errorf("%+v", *gemm)
	}
	if mlp := got[1]; len(mlp.Candidates) != 1 || !strings.Contains(mlp.Notes[0], "config 2 is left out") {
		t.Errorf("%+v", *mlp)
	}
	if bf16 := got[2]; bf16.Instance != nil || !strings.Contains(bf16.Err.Error(), "bf16 needs") {
		t.Errorf("%+v", *bf16)
	}
	_, err := Build(Request{GPU: card("v100"), Jobs: jobs, Typed: []string{"variant=wgmma"}})
	if !input.IsMistake(err) || !strings.Contains(err.Error(), "constraint") {
		t.Error(err)
	}
}

func TestBuild_SamplesAreSeededDistinctAndLegal(t *testing.T) {
	j := job("gemm", "m=16 n=4096 k=4096")
	j.Only = map[string][]any{"split": {int64(2)}}
	draw := func(seed uint64) *Problem {
		return must(Build(Request{GPU: card("t4"), Jobs: []shapes.Job{j}, Sample: 20, Seed: seed}))[0]
	}
	p := draw(1)
	distinct := map[string]bool{}
	for _, config := range p.Configs() {
		distinct[config.String()] = true
		if p.Instance.Check(config) != nil || config["split"] != int64(2) {
			t.Errorf("%v was not asked for", config)
		}
	}
	first := fmt.Sprint(p.Configs())
	if len(distinct) != 20 || first != fmt.Sprint(draw(1).Configs()) || first == fmt.Sprint(draw(2).Configs()) {
		t.Errorf("seed 1 gives %s", first)
	}
}

func TestCanRunAs(t *testing.T) {
	for pair, want := range map[string]string{
		"h100 v100": "", "h100 rtx5070-laptop": "", "h100 b200": "", "h100 h200": "", "a100 rtx4090": "", "a6000 t4": "",
		"a6000 a100": "shared memory", "t4 v100": "shared memory",
		"v100 t4": "instructions", "a100 rtx5090": "instructions", "b200 h100": "instructions",
	} {
		present, other, _ := strings.Cut(pair, " ")
		err := CanRunAs(card(present), card(other))
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", pair, err)
		}
	}
}
