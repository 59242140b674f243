package model

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// Listing is a loader's own list of the products that it will ask a bundle for. tuna_torch/models/listing.py makes it.
type Listing struct {
	Type   string `json:"model_type"`
	Layers []struct {
		Paths   []string // of the modules that it serves, within their block
		Problem rules.Values
		IsHead  bool `json:"is_head"`
	}
	Left         string            // the large weights that stay in 16 bits
	ActQuant     string            `json:"act_quant"` // as the user asked for it
	Declared     map[string]string // the checkpoint's act_quant for each format
	ActQuantFrom int64             `json:"act_quant_from"`
	Serving      *Serving          // nil unless a server is starting
}

// Serving is what a server that is starting knows of how it will run.
type Serving struct {
	Card         gpus.Spec
	LargestBatch int64 `json:"largest_batch"` // 0 if there is no limit
}

// batches returns the serving sizes up to the first that holds the server's largest batch.
func (l *Listing) batches() []int64 {
	if l == nil || l.Serving == nil || l.Serving.LargestBatch == 0 {
		return servingBatches
	}
	largest := l.Serving.LargestBatch
	if l.ActQuant != "" { // the loader refuses a bundle that has none of them
		largest = max(largest, l.ActQuantFrom)
	}
	last, _ := slices.BinarySearch(servingBatches, largest)
	return servingBatches[:min(last+1, len(servingBatches))]
}

// listByLoader returns nil where the config alone must do: with no tensors, or no Python that has the engine.
func (c *conversion) listByLoader(ctx context.Context, gemm *rules.Rules) (*Listing, error) {
	if c.Listed != nil {
		return c.Listed, nil
	}
	attributes := rules.Values{}
	for name, given := range c.Attributes {
		value, err := gemm.Value(name, given)
		if err != nil {
			return nil, err
		}
		attributes[name] = value
	}
	// from_pretrained has one rank, and neither loader has q8_1, which is for swap_linears.
	hasLoader := c.Target == forVLLM || c.Target == forTransformers && c.Ranks == 1 && !c.ExpertParallel
	by, model := c.Target, filepath.Dir(c.Path)
	if isGGUF(c.Path) {
		by, model = forTransformers, c.Path
	} else if !hasLoader || attributes["act"] == "q8_1" || !c.hasAllWeights || !c.hasTensors() {
		return nil, nil
	}
	absolute, err := filepath.Abs(model)
	if err != nil {
		return nil, err
	}
	request := map[string]any{
		"by": by, "folder": absolute, "attributes": attributes, "head": c.Head,
		"unfused": c.Unfused, "ranks": c.Ranks, "expert_parallel": c.ExpertParallel,
	}
	var listing Listing
	err = architecture.AskPython(ctx, request, &listing)
	if errors.As(err, new(architecture.Unable)) {
		if isGGUF(c.Path) {
			return nil, input.Errorf("%s is read by a Python with PyTorch, transformers and gguf, and %w", model, err)
		}
		c.note("this goes by %s alone, and has not checked that the checkpoint loads, since %v", config.ConfigName, err)
		return nil, nil
	}
	if input.IsMistake(err) {
		return nil, input.Errorf("%s will not load in %s: %w", model, by, err)
	}
	return &listing, err
}

// hasTensors counts PyTorch's own files too, so that a loader can refuse them. swap_linears takes a model from any.
func (c *conversion) hasTensors() bool {
	entries, _ := os.ReadDir(filepath.Dir(c.Path))
	return filepath.Base(c.Path) == config.ConfigName && slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		isPickled, _ := filepath.Match("pytorch_model*.bin", entry.Name())
		return strings.HasSuffix(entry.Name(), ".safetensors") || isPickled && !c.Unfused
	})
}

// listedShapes names a loader's layers, and counts those that are alike.
func (c *conversion) listedShapes(listing *Listing, gemm *rules.Rules) (shapesFile, error) {
	var shapes []shape
	for _, layer := range listing.Layers {
		s := shape{kernel: "gemm", sizes: rules.Values{}, count: 1}
		attributes := rules.Values{}
		for name, value := range layer.Problem {
			if slices.Contains(ofOneLayer, name) {
				s.sizes[name] = value
			} else {
				attributes[name] = value
			}
		}
		var err error
		if s.attributes, err = gemm.Canonical(attributes); err != nil {
			return shapesFile{}, c.errorf(layer.Paths[0], "%w", err)
		}
		experts, _ := s.sizes["experts"].(int64)
		if experts > 0 {
			s.kernel = "moe"
		}
		s.name = architecture.ProductName(layer.Paths, experts, s.sizes["mode"] == "down")
		if layer.IsHead {
			s.batches = headBatches(c.batches())
		}
		shapes = append(shapes, s)
	}
	slices.SortStableFunc(shapes, func(a, b shape) int {
		return cmp.Compare(architecture.ListingOrder(a.name), architecture.ListingOrder(b.name))
	})
	file := shapesFile{name: listing.Type, kernel: "gemm"}
	for _, s := range shapes {
		file.add(s)
	}
	if c.ExpertParallel && !slices.ContainsFunc(shapes, func(s shape) bool { return s.kernel == "moe" }) {
		return file, input.Errorf("%s: --ep shares out experts, and tuna runs none in this model", c.Path)
	}
	maps.Copy(c.declared, listing.Declared)
	if listing.Left != "" {
		c.note("left out, as they stay in 16 bits: %s", listing.Left)
	}
	return file, nil
}

// ofOneLayer are the keys of a problem that are not its format's.
var ofOneLayer = strings.Fields("n k experts top_k mode bias gate")

// headBatches leaves out the sizes of long prompts, of which the head sees only the last token.
func headBatches(batches []int64) []int64 {
	const mostSequences = 1024
	largest := max(mostSequences, slices.Min(batches))
	return slices.DeleteFunc(slices.Clone(batches), func(batch int64) bool { return batch > largest })
}
