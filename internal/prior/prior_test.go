package prior

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const toyManifest = `
source: toy.cu
dimensions: {n: 1024}
parameters:
  TILE: [32, 48, 64, 96, 128, 256]
  UNROLL: [1, 2, 4]
  copies: {values: [1, 2, 3], macro: false}
buffers:
  y: {role: output, type: f32, shape: [n]}
launches:
  - {entry: toy, grid: copies, block: 32, args: [y]}
`

func toy(t *testing.T, manifestText string) *manifest.Kernel {
	folder := t.TempDir()
	for name, text := range map[string]string{"toy.yaml": manifestText, "toy.cu": "__global__ void toy(float* y) {}"} {
		must(0, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	return must(manifest.Load(filepath.Join(folder, "toy.yaml")))
}

// toyUS rewards large tiles, but only those that fit n.
func toyUS(n int64, config rules.Values) float64 {
	tile := float64(config["TILE"].(int64))
	unroll, copies := float64(config["UNROLL"].(int64)), float64(config["copies"].(int64))
	return math.Ceil(float64(n)/tile) * (tile + 8) * (1 + 0.1*math.Abs(unroll-2)) * (1 + 0.2*math.Abs(copies-3))
}

func tuneToy(k *manifest.Kernel, n int64) Tuned {
	tuned := Tuned{Instance: must(k.Bind(rules.Values{"n": n}, gpus.Known[0].Spec))}
	space := must(tuned.Space(nil))
	for point := range space.All() {
		config := space.Config(point)
		tuned.Trials = append(tuned.Trials, paramstore.Trial{Config: config, TimeUS: toyUS(n, config)})
	}
	return tuned
}

func TestAnyManifestsPriorGuessesUnseenSizesAndOutlivesAnEdit(t *testing.T) {
	k, rng := toy(t, toyManifest), rand.New(rand.NewPCG(1, 2))
	var lessons []Tuned
	for range 60 {
		lessons = append(lessons, tuneToy(k, 2*(20+rng.Int64N(300))))
	}
	var file bytes.Buffer
	must(0, Learn(lessons).Write(&file))
	learnt := must(parse(file.Bytes())).Kernels["toy"]
	if !slices.Equal(learnt.Free, []string{"copies"}) || len(learnt.Configs) > 6 {
		t.Errorf("it lists %v, and takes %v to be free", learnt.Configs, learnt.Free)
	}

	edited := toy(t, "options: [-DEDITED]"+toyManifest)
	const unseen = 30
	mean := 0.0
	for i := range int64(unseen) {
		n := 41 + 20*i
		p := tuneToy(edited, n)
		best := slices.MinFunc(p.Trials, func(a, b paramstore.Trial) int { return int(a.TimeUS - b.TimeUS) })
		mean += toyUS(n, learnt.Predict(p.Instance, must(p.Space(nil)))[0]) / best.TimeUS / unseen
	}
	if mean > 1.02 {
		t.Errorf("its first guess takes %.3f times the best", mean)
	}
}

func TestTheShippedPriorServesEveryCard(t *testing.T) {
	for name, shape := range map[string]string{"gemm": "n=5120 k=5120", "moe": "n=2048 k=1024 experts=64 top_k=8 mode=down"} {
		k := must(kernels.Load(name))
		for _, card := range onePerArchitecture() {
			for _, m := range []string{"1", "100", "2049"} {
				in := must(k.Bind(must(k.Rules.Problem(must(rules.ParseValues(shape+" format=int4 group=128 m="+m)))), card))
				guesses := Shipped().Kernels[name].Predict(in, must(in.Space(nil)))
				if len(guesses) == 0 || slices.ContainsFunc(guesses, func(config rules.Values) bool { return in.Check(config) != nil }) {
					t.Errorf("%s %v on %s gets %v", name, in.Problem, card.Name, guesses)
				}
			}
		}
	}
}

// Few of an H100's large tiles fit an A6000, and those that do are not its best.
func TestACardThatFitsFewListedConfigsGetsTheNearestToo(t *testing.T) {
	k, learnt := must(kernels.Load("moe")), Shipped().Kernels["moe"]
	a6000, _ := gpus.Find("a6000")
	problem := must(rules.ParseValues("m=2048 n=2048 k=1024 experts=64 top_k=8 mode=down format=int4 group=128"))
	in := must(k.Bind(must(k.Rules.Problem(problem)), a6000))
	candidates := learnt.candidates(in, must(in.Space(nil)))
	if !slices.ContainsFunc(candidates, func(c candidate) bool { return c.cubin >= len(learnt.Configs) }) {
		t.Errorf("it has only the %d listed configs that fit", len(candidates))
	}
}

func TestADamagedPriorIsRefused(t *testing.T) {
	var looping bytes.Buffer
	must(0, (&Prior{Version: version, Kernels: map[string]*Kernel{"k": {Trees: []tree{{{Low: 1}}}}}}).Write(&looping))
	for _, data := range [][]byte{nil, []byte("{}"), shipped[:len(shipped)/2], looping.Bytes()} {
		if Is(data) {
			t.Errorf("it takes %.20q", data)
		}
	}
}

func BenchmarkPredict(b *testing.B) {
	k := must(kernels.Load("gemm"))
	h100, _ := gpus.Find("h100")
	in := must(k.Bind(must(k.Rules.Problem(must(rules.ParseValues("m=128 n=5120 k=5120 format=int4 group=128")))), h100))
	space := must(in.Space(nil))
	for b.Loop() {
		Shipped().Kernels["gemm"].Predict(in, space)
	}
}
