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

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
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
	families := must(describe(items))
	for _, f := range families {
		for _, p := range slices.Concat(f.Packings, f.Programs) {
			for i, l := range p.Launches {
				p.Launches[i].Cubin, p.Launches[i].Symbol = spell(l.Unit), l.Entry
			}
		}
	}
	var file bytes.Buffer
	must(0, archive(&file, map[string][]byte{"bundle.json": must(json.Marshal(description{Version: version, Families: families}))}))
	return file.Bytes()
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
				text := must(json.Marshal(map[string]any{"buffer": a.Buffer, "type": m.Type, "shape": m.Shape, "box": m.Box, "swizzle": m.Swizzle}))
				must(0, json.Unmarshal(text, &arg))
			}
			args = append(args, arg)
		}
		want = append(want, pythonLaunch{l.Name, spell(l.Unit), l.Entry, l.Grid, l.Block, l.Cluster, l.Shared, args, l.Constants})
	}
	return cmp.Diff(want, got.Launches)
}

// wander returns a legal config some random steps from the item's.
func wander(random *rand.Rand, item Item) rules.Values {
	r, config := item.Kernel.Rules, item.Config
	for range 40 {
		p, changed := r.Parameters[random.IntN(len(r.Parameters))], maps.Clone(config)
		changed[p.Name] = p.Values[random.IntN(len(p.Values))]
		if changed = must(r.Complete(item.Problem, item.GPU, changed)); r.Check(item.Problem, item.GPU, changed) == nil {
			config = changed
		}
	}
	return config
}

func drawWinners(random *rand.Rand, kernel, gpu string, problems ...string) (items []Item) {
	k := must(kernels.Load(kernel))
	for _, problem := range problems {
		item := winner(k, gpu, problem, "")
		item.Config = wander(random, item)
		items = append(items, item)
	}
	return items
}

// nearby returns the winner's own problem, then other batches, shapes and cards.
func nearby(random *rand.Rand, item Item) (queries []query) {
	r := item.Kernel.Rules
	for i, batch := range []int64{-1, 0, 1, 3, 24, 33, 100, 700, 4099, 2, 8, 17, 64, 129, 2048, 0} {
		q := query{item.GPU, item.Kernel.Name, maps.Clone(item.Problem)}
		for j, d := range r.Dimensions {
			if j == 0 && i > 0 {
				q.Problem[d.Name] = batch
			} else if i > 8 {
				q.Problem[d.Name] = (1 + random.Int64N(min(2*item.Problem[d.Name].(int64), d.Max)/d.MultipleOf)) * d.MultipleOf
			}
		}
		if i%4 == 3 {
			q.GPU.Name, q.GPU.SMs = "a like card", 50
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
		drawWinners(random, "gemm", "h100", "m=1 n=8192 k=8192", "m=16 n=8192 k=8192", "m=256 n=8192 k=8192", "m=16 n=1024 k=4096", "m=2048 n=57344 k=8192"),
		drawWinners(random, "gemm", "h200", "m=24 n=8192 k=8192", "m=100 n=50257 k=768"),
		drawWinners(random, "gemm", "a6000", "m=16 n=4096 k=4096 format=int4 group=128 zeros=true act_order=true"),
		drawWinners(random, "gemm", "t4", "m=4 n=2880 k=2880 format=q4_0 act=q8_1"),
		drawWinners(random, "gemm", "v100", "m=4 n=2880 k=2880 format=table4 table=[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15.5]"),
		drawWinners(random, "moe", "h100", "m=16 n=2048 k=1024 experts=8 top_k=2 format=nvfp4 mode=down"),
		drawWinners(random, "mlp", "h100", "m=256 n=3072 k=768 pass=backward_weight"),
		drawWinners(random, "../../kernels/starter", "rtx5090", "n=4096"),
	)
}

func TestPython_PlansAsTheManifestDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	items, byName := manyWinners(random), map[string]*kernels.Kernel{}
	var queries []query
	for _, item := range items {
		queries, byName[item.Kernel.Name] = append(queries, nearby(random, item)...), item.Kernel
	}
	matches := map[string]int{}
	for i, got := range ask(t, uncompiled(items), queries) {
		q := queries[i]
		in := must(byName[q.Kernel].Bind(q.Problem, q.GPU))
		if matches[got.Match]++; got.Error != "" {
			t.Errorf("%v: %s", q, got.Error)
			continue
		}
		if err := in.Check(got.Config); err != nil || got.Match == "default" && got.Config.String() != in.Default.String() {
			t.Errorf("%v: the %s config is %s, the default is %s, and the constraints say %v", q, got.Match, got.Config, in.Default, err)
		}
		setup, call := must(in.Setup()), must(in.Plan(got.Config))
		buffers := buffersOf(setup, call)
		if diff := comparePlans(got.Plan, call.Launches, buffers) + comparePlans(got.Packing, setup.Prepare.Launches, buffers); diff != "" {
			t.Errorf("%v (-manifest +bundle):\n%s", q, diff)
		}
	}
	if matches["exact"] < len(items) || matches["nearest"] == 0 || matches["default"] == 0 {
		t.Errorf("the queries were answered by %v, and there are %d winners", matches, len(items))
	}
}

func TestPython_ChoosesAsLookupDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	items := slices.Concat(
		drawWinners(random, "gemm", "h100", "m=4 n=4096 k=4096", "m=16 n=4096 k=4096", "m=256 n=4096 k=4096", "m=8 n=2048 k=4096", "m=8 n=4096 k=2048"),
		drawWinners(random, "gemm", "h200", "m=24 n=4096 k=4096", "m=1 n=57344 k=8192"),
	)
	m := parammap.Map{Kernels: map[string]parammap.Kernel{"gemm": {Rules: items[0].Kernel.Rules}}}
	var queries []query
	for _, w := range items {
		m.Entries = append(m.Entries, parammap.Entry{GPU: w.GPU.Name, SMs: w.GPU.SMs, Capability: w.GPU.Capability(), Kernel: "gemm", Problem: w.Problem, Config: w.Config})
		for _, batch := range []int64{1, 3, 8, 16, 24, 64, 700, 1 << 19} {
			for _, gpu := range []string{"h100", "h200", "h100-pcie"} {
				problem := maps.Clone(w.Problem)
				problem["m"], problem["n"] = batch, w.Problem["n"].(int64)>>random.IntN(2)
				if w.Kernel.Rules.Supports(problem, nil) == nil {
					queries = append(queries, query{card(gpu), "gemm", problem})
				}
			}
		}
	}
	slices.SortFunc(m.Entries, func(a, b parammap.Entry) int { return a.Key().Compare(b.Key()) })
	for i, got := range ask(t, uncompiled(items), queries) {
		q := queries[i]
		if want := must(m.Find(q.GPU, q.Kernel, q.Problem)); got.Match != string(want.Match) || got.Config.String() != want.Config.String() {
			t.Errorf("%v: got the %s %s%s, want the %s %s", q, got.Match, got.Config, got.Error, want.Match, want.Config)
		}
	}
}
