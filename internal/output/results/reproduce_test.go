package results

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/tuner"
)

const awkwardManifest = `
name: awkward
source: kernel.cu
dimensions: {n: {default: 1}}
attributes:
  kind: {values: &awkward [plain, unsigned int, "it's", 'say "hi"', "a, b", "$HOME", "1:4", "x=[1]", "tab\there"], default: plain}
parameters:
  TYPE: *awkward
buffers: {y: {role: output, type: f32, shape: [n]}}
launches: [{entry: k, grid: 1, block: 1, args: [y]}]
`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// flagsOf has a real shell split a printed command, and returns the values of each flag.
func flagsOf(command string) map[string][]string {
	out := must(exec.Command("sh", "-c", `tuna() { printf '%s\0' "$@"; }; `+printable.Line(command)).Output())
	words := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	flags := map[string][]string{}
	for pair := range slices.Chunk(words[1:], 2) {
		flags[pair[0]] = append(flags[pair[0]], pair[1:]...)
	}
	return flags
}

func TestReproduce_NamesTheSameProblemAndConfig(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "Ann's\x1b kernels")
	manifest := filepath.Join(folder, "kernel.yaml")
	err := errors.Join(os.Mkdir(folder, 0o755), os.WriteFile(manifest, []byte(awkwardManifest), 0o644),
		os.WriteFile(filepath.Join(folder, "kernel.cu"), []byte("__global__ void k(float* y) {}"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	kernel := must(kernels.Load(manifest))
	h100, _ := gpus.Find("h100")
	for _, value := range kernel.Rules.Parameters[0].Values {
		problem := must(kernel.Rules.Problem(rules.Values{"n": int64(7), "kind": value}))
		config := rules.Values{"TYPE": value}
		command := reproduce(&tuning.Run{}, tuner.NewTask(kernel, problem, nil, h100, "12.9"), config)

		flags := flagsOf(command)
		file := must(shapes.Load(flags["--shapes"][0], flags["--set"]))
		chosen := must(selection.Build(selection.Request{GPU: h100, Jobs: file.Jobs, Typed: flags["--config"]}))
		if len(chosen) != 1 || chosen[0].Problem.String() != problem.String() || chosen[0].Configs()[0].String() != config.String() {
			t.Errorf("%s runs %v", command, chosen)
		}
		if strings.Contains(command, "--once") {
			t.Errorf("%s would miss a rare fault", command)
		}
	}
}
