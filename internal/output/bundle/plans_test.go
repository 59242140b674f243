package bundle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

type query struct {
	GPU     gpus.Spec
	Kernel  string
	Problem rules.Values
}

type answer struct {
	Match, Error  string
	Config        rules.Values
	Plan, Packing pythonPlan
}

type pythonPlan struct {
	Buffers []struct {
		Name  string
		Type  plan.Type
		Shape []int64
	}
	Launches []pythonLaunch
}

type pythonLaunch struct {
	Name, Cubin, Symbol string
	Grid, Block         [3]int64
	Cluster, Shared     int64
	Args                []any
	Constants           map[string]string
}

func spell(u *plan.Unit) string { return fmt.Sprint(u.Source.Name, u.Options, u.Suffix) }

// uncompiled returns a bundle that has, in place of each cubin's name, what would be compiled.
func uncompiled(items []Item) []byte {
	var file bytes.Buffer
	files := map[string][]byte{"bundle.json": uncompiledJSON(items)}
	for _, name := range gjson.GetBytes(files["bundle.json"], "families.#.[packings,programs].#.#.launches.#.cubin|@flatten:{\"deep\":true}").Array() {
		files[name.Str] = nil
	}
	must(0, archive(&file, files))
	return file.Bytes()
}

func uncompiledJSON(items []Item) []byte {
	families := must(describe(items))
	for _, f := range families {
		for _, p := range slices.Concat(f.Packings, f.Programs) {
			for i, l := range p.Launches {
				p.Launches[i].Cubin = spell(l.Unit)
				p.Launches[i].Symbol = l.Entry
			}
		}
	}
	return must(json.Marshal(description{Version: version, Families: families}))
}

func ask(t *testing.T, bundle []byte, queries []query) (answers []answer) {
	path := filepath.Join(t.TempDir(), "test.bundle")
	must(0, os.WriteFile(path, bundle, 0o644))
	cmd := python("testdata/choose.py", path)
	cmd.Stdin = bytes.NewReader(must(json.Marshal(queries)))
	must(0, json.Unmarshal(output(t, cmd), &answers))
	return answers
}

func buffersOf(setup *plan.Setup, call *plan.Plan) map[string]plan.Buffer {
	buffers := map[string]plan.Buffer{}
	for _, b := range slices.Concat(setup.Buffers, call.Workspaces) {
		buffers[b.Name] = b
	}
	return buffers
}

func comparePlans(got pythonPlan, launches []plan.Launch, buffers map[string]plan.Buffer) string {
	for _, b := range got.Buffers {
		count := int64(1)
		for _, size := range b.Shape {
			count *= size
		}
		if want := buffers[b.Name]; want.Type != b.Type || want.Count != count {
			return fmt.Sprintf("buffer %v, want %d of %s", b, want.Count, want.Type)
		}
	}
	want := []pythonLaunch{}
	for _, l := range launches {
		args := []any{}
		for _, a := range l.Args {
			var arg any = buffers[a.Buffer].Name
			if a.Scalar != nil {
				arg = fmt.Sprintf("0x%x", a.Scalar)
			} else if m := a.Map; m != nil {
				fields := map[string]any{"buffer": a.Buffer, "type": m.Type, "shape": m.Shape, "box": m.Box, "swizzle": m.Swizzle}
				fields["strides"] = append([]int64{}, m.Strides...)
				must(0, json.Unmarshal(must(json.Marshal(fields)), &arg))
			}
			args = append(args, arg)
		}
		want = append(want, pythonLaunch{
			Name: l.Name, Cubin: spell(l.Unit), Symbol: l.Entry, Grid: l.Grid, Block: l.Block,
			Cluster: l.Cluster, Shared: l.Shared, Args: args, Constants: l.Constants,
		})
	}
	return cmp.Diff(want, got.Launches)
}

// randomLegalConfig returns a legal config some random steps from the item's.
func randomLegalConfig(random *rand.Rand, item Item) rules.Values {
	r := item.Kernel.Rules
	config := item.Config
	for range 40 {
		p := r.Parameters[random.IntN(len(r.Parameters))]
		changed := maps.Clone(config)
		changed[p.Name] = p.Values[random.IntN(len(p.Values))]
		changed = must(r.Complete(item.Problem, item.GPU, changed))
		if r.Check(item.Problem, item.GPU, changed) == nil {
			config = changed
		}
	}
	return config
}

func drawWinners(random *rand.Rand, kernel, gpu string, problems ...string) (items []Item) {
	k := must(kernels.Load(kernel))
	for _, problem := range problems {
		item := winner(k, gpu, problem, "")
		item.Config = randomLegalConfig(random, item)
		items = append(items, item)
	}
	return items
}

// nearby returns the winner's own problem, then other batches, shapes and cards.
func nearby(random *rand.Rand, item Item) (queries []query) {
	r := item.Kernel.Rules
	for i, batch := range []int64{-1, 0, 1, 3, 24, 33, 100, 700, 4099, 2, 8, 17, 64, 129, 2048, 0} {
		q := query{GPU: item.GPU, Kernel: item.Kernel.Name, Problem: maps.Clone(item.Problem)}
		for j, d := range r.Dimensions {
			if j == 0 && i > 0 {
				q.Problem[d.Name] = batch
			} else if i > 8 {
				q.Problem[d.Name] = (1 + random.Int64N(min(2*item.Problem[d.Name].(int64), d.Max)/d.MultipleOf)) * d.MultipleOf
			}
		}
		if i%4 == 3 {
			q.GPU.Name = "a like card"
			q.GPU.SMs = 50
		}
		if r.Supports(q.Problem, &q.GPU) == nil {
			queries = append(queries, q)
		}
	}
	return queries
}

func manyWinners(random *rand.Rand) []Item {
	return slices.Concat(
		everyWinners(),
		drawWinners(random, "gemm", "h100", "m=1 n=8192 k=8192", "m=16 n=8192 k=8192", "m=256 n=8192 k=8192",
			"m=16 n=1024 k=4096", "m=2048 n=57344 k=8192"),
		drawWinners(random, "gemm", "h200", "m=24 n=8192 k=8192", "m=100 n=50257 k=768"),
		drawWinners(random, "gemm", "a6000", "m=16 n=4096 k=4096 format=int4 group=128 zeros=true act_order=true"),
		drawWinners(random, "gemm", "t4", "m=4 n=2880 k=2880 format=q4_0 act=q8_1"),
		drawWinners(random, "gemm", "v100", "m=4 n=2880 k=2880 format=table4 table=[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15.5]"),
		drawWinners(random, "moe", "h100", "m=16 n=2048 k=1024 experts=8 top_k=2 format=nvfp4 mode=down"),
		drawWinners(random, "mlp", "h100", "m=256 n=3072 k=768 pass=backward_weight"),
		drawWinners(random, "../../../kernels/starter", "rtx5090", "n=4096"),
	)
}

func TestPython_PlansAsTheManifestDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	items := manyWinners(random)
	byName := map[string]*manifest.Kernel{}
	var queries []query
	for _, item := range items {
		queries = append(queries, nearby(random, item)...)
		byName[item.Kernel.Name] = item.Kernel
	}
	matches := map[string]int{}
	for i, got := range ask(t, uncompiled(items), queries) {
		q := queries[i]
		in := must(byName[q.Kernel].Bind(q.Problem, q.GPU))
		matches[got.Match]++
		if got.Error != "" {
			t.Errorf("%v: %s", q, got.Error)
			continue
		}
		if err := in.Check(got.Config); err != nil || got.Match == "default" && got.Config.String() != in.Default.String() {
			t.Errorf("%v: the %s config is %s, the default is %s, and the constraints say %v",
				q, got.Match, got.Config, in.Default, err)
		}
		setup, call := must(in.Setup()), must(in.Plan(got.Config))
		buffers := buffersOf(setup, call)
		diff := comparePlans(got.Plan, call.Launches, buffers) + comparePlans(got.Packing, setup.Prepare.Launches, buffers)
		if diff != "" {
			t.Errorf("%v (-manifest +bundle):\n%s", q, diff)
		}
	}
	if matches["exact"] < len(items) || matches["nearest"] == 0 || matches["default"] == 0 {
		t.Errorf("the queries were answered by %v, and there are %d winners", matches, len(items))
	}
}
