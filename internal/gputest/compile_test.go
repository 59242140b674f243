package gputest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
)

// One card for each architecture.
var architectures = []string{"v100", "t4", "a100", "a6000", "rtx4090", "h100", "b200", "rtx5090"}

var formats = []string{"fp4", "nf4", "table4", "mxfp4", "nvfp4", "int4", "int8", "q4_0", "q8_0", "fp8"}

// Every format is compiled for every architecture, which take turns at its groups and activations.
func TestSampledConfigsCompile(t *testing.T) {
	if noNVRTC != nil {
		t.Skip(noNVRTC)
	}
	if testing.Short() {
		t.Skip("it takes two minutes of CPU")
	}
	t.Parallel()
	for turn, name := range architectures {
		for i, f := range familiesToCompile(known(name), turn) {
			t.Run(f.String(), func(t *testing.T) { checkCompiles(t, f, turn+i) })
		}
	}
}

func familiesToCompile(gpu gpus.Spec, turn int) []family {
	list := slices.Concat(families("moe", gpu, coreKinds[turn], roundedKinds[turn]), families("gemm", gpu, roundedKinds[(turn+1)%6]),
		families("mlp", gpu, passes[turn%len(passes)]))
	for _, format := range formats {
		otherFormat := func(f family) bool { return values(f.kind)["format"] != format }
		kinds := slices.DeleteFunc(families("gemm", gpu, allKinds...), otherFormat)
		list = append(list, kinds[(turn+len(list))%len(kinds)])
	}
	return list
}

// checkCompiles compiles one of a family's configs and, on every fourth turn, its untimed launches.
func checkCompiles(t *testing.T, f family, turn int) {
	if err := pool.NVRTC.Suits(f.gpu.Arch, 0); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	in := f.at(t, "m=16 n=8192 k=8192")
	config := launches(in, oneOf(f.sample(t), turn), 0)[0]
	call := must(in.Plan(config))
	if turn%4 == 0 {
		call.Launches = slices.Concat(call.Launches, must(in.Setup()).Launches())
	}
	used, err := pool.Link(t.Context(), f.gpu.Arch, call.Launches)
	if err != nil {
		t.Fatalf("--config %q\n%v", config, err)
	}
	const registersPerSM = 65536
	for i, l := range call.Launches {
		threads := int(l.Block[0] * l.Block[1] * l.Block[2])
		if u := used[i]; int(l.Shared)+u.StaticShared > f.gpu.MaxShared || u.Registers*threads > registersPerSM {
			t.Errorf("--config %q: %s cannot be launched with %+v, %d threads and %d shared bytes", config, l.Name, u, threads, l.Shared)
		}
	}
}

// Small changes to the main loop can make ptxas serialise wgmma or move an array to local memory.
func TestWgmmaLoopStaysInRegistersAndOverlaps(t *testing.T) {
	if noNVRTC != nil {
		t.Skip(noNVRTC)
	}
	t.Parallel()
	const grouped, large = "format=int4 group=128", "split=1 schedule=persistent store=staged stages=3 "
	for _, c := range []struct{ kernel, kind, config string }{
		{"gemm", grouped, ""},
		{"gemm", grouped, "tile_m=16 tile_n=128 tile_k=256 depth=4"},
		{"gemm", grouped, large + "tile_n=256 tile_k=64 depth=1"},
		{"gemm", grouped + " act_quant=fp8", large + "tile_n=256"},
		{"gemm", "format=fp8 act_quant=fp8", large + "tile_m=256 multicast=2"},
		{"moe", grouped, large + "tile_n=256 tile_k=64 depth=1"},
	} {
		in := family{kernel: c.kernel, kind: c.kind, gpu: known("h100")}.at(t, "m=2048 n=8192 k=8192")
		config := must(in.Kernel.Rules.Complete(in.Problem, in.GPU, values("variant=wgmma "+c.config)))
		check(t, in.Check(config))
		used, err := pool.Link(t.Context(), in.GPU.Arch, must(in.Plan(config)).Launches)
		check(t, err)
		for _, u := range used {
			if u.Serialized || u.StackBytes > 0 {
				t.Errorf("%s %s --config %q uses %+v", c.kernel, c.kind, config, u)
			}
		}
	}
}

func TestEveryKnownGPUHasALegalDefault(t *testing.T) {
	t.Parallel()
	sizes := []string{"n=32 k=32", "n=4096 k=4096", "n=50257 k=7392", "n=57344 k=8192", "n=256 k=28672"}
	seen := map[string]bool{}
	for _, card := range gpus.Known {
		// Cards that differ only in name and bandwidth have the same rules.
		limits := fmt.Sprint(card.Arch, card.SMs, card.MaxShared)
		if seen[limits] {
			continue
		}
		seen[limits] = true
		for name, kinds := range map[string][]string{"gemm": allKinds, "moe": allKinds, "mlp": passes} {
			for i, kind := range kinds {
				for j, m := range []int{1, 16, 24, 64, 100, 256, 8192} {
					shape := fmt.Sprintf("m=%d %s", m, sizes[(i+j+len(seen))%len(sizes)])
					checkDefault(t, family{kernel: name, kind: kind, gpu: card.Spec}, shape)
				}
			}
		}
	}
}

func checkDefault(t *testing.T, f family, shape string) {
	if strings.Contains(f.kind, "gate=") {
		shape = strings.Replace(shape, "n=50257", "n=50258", 1)
	}
	if f.kernel == "moe" {
		shape += " experts=8 top_k=2"
	}
	in, err := kernel(f.kernel).Bind(must(kernel(f.kernel).Rules.Problem(values(shape+" "+f.kind))), f.gpu)
	if missing := f.lacks(); missing != nil {
		if !slices.ContainsFunc(missing, func(name string) bool { return strings.Contains(fmt.Sprint(err), name+" needs") }) {
			t.Errorf("%v must be refused with the reason, and the error is %v", f, err)
		}
		return
	}
	if err == nil {
		err = in.Check(in.Default)
	}
	if err != nil {
		t.Errorf("%v on %s at %s: %v", f, f.gpu.Name, shape, err)
	}
}
