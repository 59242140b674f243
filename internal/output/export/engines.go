package export

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/evaluate/python"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Each of these formats holds the winners of the built-in kernel of its name. The kernel's own Python
// file asks the installed engine what to call the files, so this one knows nothing of either engine.
func init() {
	registerEngine("vllm-moe", "vLLM's MoE configs: a folder for VLLM_TUNED_CONFIG_FOLDER")
	registerEngine("sglang-moe", "SGLang's MoE configs: a folder for SGLANG_MOE_CONFIG_DIR")
}

func registerEngine(kernel, summary string) {
	register(Format{
		Name:        kernel,
		Summary:     summary,
		DefaultPath: kernel + "-configs",
		Files:       func(ctx context.Context, s Source) ([]File, error) { return engineFiles(ctx, s, kernel) },
	})
}

// engineLayer is one MoE layer on one kind of card, as config_files in the kernel's file takes it.
type engineLayer struct {
	GPU     string         `json:"gpu"`
	Arch    int            `json:"arch"`
	Problem rules.Values   `json:"problem"` // without m
	Configs configsByBatch `json:"configs"`
	Folder  string         `json:"folder"` // whose files give the other batch sizes, if it has any

	key   parammap.Key
	first paramstore.Problem
}

type configsByBatch map[int64]rules.Values

// layerFiles is what config_files answers for a layer.
type layerFiles struct {
	Files map[string]configsByBatch `json:"files"`
	Notes []string                  `json:"notes"`
	Serve string                    `json:"serve"` // the command with which the engine reads the files, with {folder} to fill in
}

func engineFiles(ctx context.Context, s Source, kernelName string) ([]File, error) {
	layers := engineLayers(s.Problems, kernelName)
	if len(layers) == 0 {
		return nil, input.Errorf("no winner here is of the kernel %[1]s; tune the problems of 'tuna shapes MODEL --for %[1]s'", kernelName)
	}
	for _, layer := range layers {
		if err := checkMeasured(layer.first); err != nil {
			return nil, err
		}
		if s.KeepsOld {
			layer.Folder = s.Folder
		}
	}
	kernel, err := s.Kernels.Load(layers[0].first)
	if err != nil {
		return nil, err
	}
	var answers []layerFiles
	if err := python.Call(ctx, kernel, "config_files", layers, &answers); err != nil {
		return nil, err
	}

	var files []File
	owners := map[string]parammap.Key{}
	for i, layer := range layers {
		for _, name := range slices.Sorted(maps.Keys(answers[i].Files)) {
			if owner, taken := owners[name]; taken {
				return nil, input.Errorf("the engine reads one file, %s, for both of these:\n  %s\n  %s\n"+
					"export one of them, chosen with --shapes, --set or --gpu", name, owner, layer.key)
			}
			owners[name] = layer.key
			files = append(files, File{Name: name, Write: answers[i].Files[name].write})
		}
		for _, note := range append(answers[i].Notes, "serve with: "+strings.ReplaceAll(answers[i].Serve, "{folder}", printable.ShellWord(s.Folder))) {
			s.Note("%s: %s", layer.key, note)
		}
	}
	return files, nil
}

// engineLayers groups a kernel's winners by all but their batch size.
func engineLayers(problems []paramstore.Problem, kernelName string) []*engineLayer {
	var layers []*engineLayer
	for _, p := range problems {
		m, hasBatch := p.Values["m"].(int64)
		if p.Key.Kernel != kernelName || !hasBatch {
			continue
		}
		problem := maps.Clone(p.Values)
		delete(problem, "m")
		key := parammap.NewKey(p.GPU, kernelName, problem, p.Key.Replayed)
		at := slices.IndexFunc(layers, func(layer *engineLayer) bool { return layer.key == key })
		if at < 0 {
			at = len(layers)
			layers = append(layers, &engineLayer{
				GPU: p.GPU.Name, Arch: p.GPU.Arch, Problem: problem, Configs: configsByBatch{}, key: key, first: p,
			})
		}
		// The engine's own config may lie outside the space that was searched, and be the faster.
		if w := p.Winner; w.DefaultUS == 0 || w.TimeUS <= w.DefaultUS*(1+w.Noise) {
			layers[at].Configs[m] = w.Config
		}
	}
	return layers
}

// write puts the sizes in rising order, one to a line. Of two equally near, an engine takes the first.
func (c configsByBatch) write(w io.Writer) error {
	var lines []string
	for _, m := range slices.Sorted(maps.Keys(c)) {
		config, err := json.Marshal(c[m])
		if err != nil {
			return err
		}
		lines = append(lines, fmt.Sprintf(`  "%d": %s`, m, config))
	}
	_, err := fmt.Fprintf(w, "{\n%s\n}\n", strings.Join(lines, ",\n"))
	return err
}
