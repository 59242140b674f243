package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/model/quantization"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/kernels"
)

// layer is one rank's share of a weight, or of several that run as one.
type layer struct {
	share
	name       string
	module     string   // the full name of what holds it
	paths      []string // of its weights, within the block
	topK       int64
	down       bool
	bias       bool         // its kernel adds one
	gate       string       // its kernel applies this one, or ""
	attributes rules.Values // nil if the checkpoint keeps it in 16 bits
}

// linearShapes writes the file that tunes gemm and moe for a model.
func (c *conversion) linearShapes(ctx context.Context) (string, error) {
	gemm, err := kernels.Load("gemm")
	if err != nil {
		return "", err
	}
	listing, err := c.listByLoader(ctx, gemm.Rules)
	if err != nil {
		return "", err
	}
	var file shapesFile
	if listing != nil {
		file, err = c.listedShapes(listing, gemm.Rules)
	} else {
		file, err = c.shapesFromConfig(ctx, gemm.Rules)
	}
	if err != nil {
		return "", err
	}
	if len(file.shapes) == 0 {
		return "", input.Errorf("%s: the model's blocks have no quantised linear layer; --format lists every layer", c.Path)
	}
	if err := c.addRounded(&file, gemm.Rules); err != nil {
		return "", err
	}
	if c.Target == "" && c.Dtype() == "bfloat16" && c.Attributes["act"] == nil {
		file.comments = []string{"These are for fp16 activations. To serve the model in its own bfloat16, give --act bf16."}
	}
	return c.write(file)
}

// shapesFromConfig predicts what a loader would list.
func (c *conversion) shapesFromConfig(ctx context.Context, gemm *rules.Rules) (shapesFile, error) {
	if c.Head != "" {
		return shapesFile{}, input.Errorf("%s: --head needs a loader's own list: --for transformers or vllm, the checkpoint's tensors, "+
			"and a Python with that engine", c.Path)
	}
	if err := c.checkMethodLoads(); err != nil {
		return shapesFile{}, err
	}
	m, err := c.wholeModel(ctx)
	if err != nil {
		return shapesFile{}, err
	}
	if c.ExpertParallel && !hasExperts(m) {
		return shapesFile{}, input.Errorf("%s: --ep shares out experts, and this model has none", c.Path)
	}
	if len(m.LeftOut) > 0 {
		c.note("left out, as they are neither linear layers nor experts that tuna knows: %s", strings.Join(m.LeftOut, ", "))
	}
	layers, err := c.layers(m, gemm)
	if err != nil {
		return shapesFile{}, err
	}
	if !c.Unfused {
		layers = c.fuse(layers)
	}
	slices.SortStableFunc(layers, func(a, b layer) int {
		return cmp.Compare(architecture.ListingOrder(a.name), architecture.ListingOrder(b.name))
	})
	c.noteUnquantised(layers)
	file := shapesFile{name: m.Type, kernel: "gemm"}
	for _, l := range layers {
		if l.attributes != nil {
			file.add(l.shape())
		}
	}
	return file, nil
}

// checkMethodLoads refuses a checkpoint that could be tuned, and then not be loaded.
func (c *conversion) checkMethodLoads() error {
	q, _ := quantization.Read(c.File) // its mistakes are reported with the formats
	if c.Target == "" || q == nil || q.Method == "" || slices.Contains(config.Loaders.Methods, q.Method) {
		return nil
	}
	return q.At.Errorf("--for %s: tuna cannot read checkpoints of the method %.60q", c.Target, q.Method)
}

func (c *conversion) wholeModel(ctx context.Context) (architecture.Model, error) {
	if f, known := architecture.FamilyOf(c.File); known {
		return architecture.FamilyModel(c.File, f)
	}
	return architecture.TransformersModel(ctx, c.File)
}

func hasExperts(m architecture.Model) bool {
	return slices.ContainsFunc(m.Weights, architecture.Weight.IsRouted)
}

// layers gives each weight its format, and splits it over the ranks.
func (c *conversion) layers(m architecture.Model, gemm *rules.Rules) ([]layer, error) {
	formats, err := c.formats(m.Weights, gemm, c.gemmFormat)
	if err != nil {
		return nil, err
	}
	var layers []layer
	for i, w := range m.Weights {
		if c.Target == forVLLM && slices.Contains(architecture.NeverQuantisedByVLLM, w.Role().Name) {
			c.note("left out, as vLLM runs it in 16 bits: %s", w.Path)
			continue
		}
		l, err := c.layer(w, formats[i], m.Heads)
		if c.staysIn16Bits(l, w) {
			c.note("left out, as its k of %d is no multiple of %d, so it runs in 16 bits: %s", l.k, kMultiple, w.Path)
			if last := len(layers) - 1; w.IsRouted() && last >= 0 && layers[last].module == l.module {
				layers = layers[:last] // a block's experts need kernels for both of their products
			}
			continue
		}
		if err != nil {
			return nil, c.splitError(l.name, printable.Errorf("%w (%s)", err, w.Name()))
		}
		layers = append(layers, l)
	}
	return layers, nil
}

// kMultiple divides the k of every weight that a loader packs.
const kMultiple = 32

// staysIn16Bits reports whether a loader leaves a layer of an odd width to its engine. It cannot do so with quantised experts.
func (c *conversion) staysIn16Bits(l layer, w architecture.Weight) bool {
	if c.Target == "" || l.k%kMultiple == 0 {
		return false
	}
	if !w.IsRouted() {
		return true
	}
	q, _ := quantization.Read(c.File) // its mistakes were reported with the formats
	return q == nil && w.Down
}

// gemmFormat is the translation for gemm and moe, and keeps track of the formats that come with 8-bit activations.
func (c *conversion) gemmFormat(s quantization.Scheme) (rules.Values, error) {
	attributes, err := s.GemmAttributes()
	switch format, _ := attributes["format"].(string); {
	case attributes == nil || !s.Act8 || c.ActQuant != "":
	case c.Target != "" && (format == "fp8" || format == "int8"):
		c.declared[format] = format
	default:
		c.note("the checkpoint quantises activations too; gemm and moe keep them in 16 bits, unless you give --act-quant")
	}
	return attributes, err
}

func (c *conversion) layer(w architecture.Weight, attributes rules.Values, heads int64) (l layer, err error) {
	l = layer{
		name:       w.Role().Name,
		module:     architecture.Parent(w.Name()),
		paths:      []string{w.Path},
		topK:       w.TopK,
		down:       w.Down,
		attributes: attributes,
	}
	if attributes == nil { // it is left out, so its split does not matter
		return l, nil
	}
	l.bias, l.gate = c.epilogue(w, attributes)
	l.share, err = c.shareOf(w, heads)
	if err != nil {
		return l, err
	}
	if c.Target == forVLLM && c.IsType("gpt_oss") && w.IsRouted() && attributes["format"] == "mxfp4" {
		l.share = inWholeBlocks(l.share, w.Down)
	}
	if cutsBlocks(l.n, w) {
		l.attributes = byRow(attributes)
	}
	if c.ExpertParallel {
		l.topK = min(l.topK, l.experts) // a token may pick every expert of the rank, but no more
	}
	if l.k < w.K {
		return l, checkColumnSplit(attributes, l.k)
	}
	return l, nil
}

// fuse joins the layers that an engine runs as one. A module's layers follow each other in the list.
func (c *conversion) fuse(layers []layer) []layer {
	var fused []layer
	for len(layers) > 0 {
		end := 1
		for end < len(layers) && layers[end].module == layers[0].module {
			end++
		}
		module := slices.Clone(layers[:end])
		for _, f := range architecture.Fusions {
			module = c.apply(f, module)
		}
		fused = append(fused, module...)
		layers = layers[end:]
	}
	return fused
}

// apply returns a module's layers with a fusion in the place of its parts, if it has them all.
func (c *conversion) apply(f architecture.Fusion, module []layer) []layer {
	if indexOf(module, f.Unless) >= 0 {
		return module
	}
	var parts []layer
	for _, name := range f.Parts {
		i := indexOf(module, name)
		if i < 0 {
			return module
		}
		parts = append(parts, module[i])
	}
	if c.Target == forTransformers && !joinsInTransformers(parts) {
		return module
	}
	joined := parts[0]
	joined.name = f.Name
	for _, part := range parts[1:] {
		if byRow(part.attributes).String() != byRow(joined.attributes).String() {
			c.note("the parts of %s are listed apart where the checkpoint gives them different formats", f.Name)
			return module
		}
		if joined.n%blockRows != 0 || part.attributes["block_rows"] == nil {
			joined.attributes = byRow(joined.attributes)
		}
		joined.n += part.n
		joined.paths = slices.Concat(joined.paths, part.paths)
	}
	module[indexOf(module, f.Parts[0])] = joined
	return slices.DeleteFunc(module, func(l layer) bool { return slices.Contains(f.Parts, l.name) })
}

func indexOf(layers []layer, name string) int {
	return slices.IndexFunc(layers, func(l layer) bool { return l.name == name })
}

func (c *conversion) noteUnquantised(layers []layer) {
	var labels []string
	counts := map[string]int{}
	for _, l := range layers {
		if l.attributes != nil {
			continue
		}
		label := fmt.Sprintf("%s (%s)", l.name, strings.Join(slices.Compact(l.paths), ", "))
		if counts[label] == 0 {
			labels = append(labels, label)
		}
		counts[label]++
	}
	for _, label := range labels {
		c.note("left out, as the checkpoint keeps it in 16 bits: %d × %s", counts[label], label)
	}
}

func (l layer) shape() shape {
	s := shape{name: l.name, kernel: "gemm", sizes: rules.Values{"n": l.n, "k": l.k}, attributes: l.attributes, count: 1}
	if l.bias {
		s.sizes["bias"] = true
	}
	// Half of a gate's input is only a linear layer.
	if l.gate != "" && !strings.HasSuffix(l.name, "_gate") && !strings.HasSuffix(l.name, "_up") {
		s.sizes["gate"] = l.gate
	}
	if l.experts == 0 {
		return s
	}
	s.kernel = "moe"
	s.sizes["experts"] = l.experts
	s.sizes["top_k"] = l.topK
	s.sizes["mode"] = "up"
	if l.down {
		s.sizes["mode"] = "down"
	}
	return s
}
