package model

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/model/quantization"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

// mixture is one block's experts, as an engine's MoE kernel sees them.
type mixture struct {
	down       architecture.Weight // it has all the sizes
	gated      bool
	attributes rules.Values

	sharedWidth int64 // of all the shared experts together, or 0
	sharedAlike bool  // they have the routed experts' format
}

// engineShapes writes the file that tunes an engine's own MoE kernel for a model.
func (c *conversion) engineShapes(ctx context.Context) (string, error) {
	m, err := c.modelWithExperts(ctx)
	if err != nil {
		return "", err
	}
	mixtures, err := c.mixtures(m)
	if err != nil {
		return "", err
	}
	fusedShared := c.fusedSharedExperts(mixtures)
	file := shapesFile{name: m.Type, kernel: c.Target}
	for _, mix := range mixtures {
		shapes, err := c.mixtureShapes(mix, fusedShared)
		if err != nil {
			return "", c.splitError("experts", err)
		}
		for _, s := range shapes {
			file.add(s)
		}
	}
	return c.write(file)
}

// modelWithExperts goes by the config's keys where they leave no doubt, since engines serve many
// models that transformers lacks.
func (c *conversion) modelWithExperts(ctx context.Context) (m architecture.Model, err error) {
	f, known := architecture.FamilyOf(c.File)
	switch {
	case known && !f.HasExperts:
	case known:
		m, err = architecture.ExpertsModel(c.File)
		m.Type = f.Name
	case architecture.KeysDescribeExperts(c.File):
		m, err = architecture.ExpertsModel(c.File)
	case mentionsExperts(c.File):
		m, err = architecture.TransformersModel(ctx, c.File)
	}
	if err == nil && !hasExperts(m) {
		err = c.TypeAt.Errorf("--for %s tunes a mixture of experts, and this %s model has none", c.Target, rules.Spell(c.ModelType))
	}
	return m, err
}

// mentionsExperts spares a dense model the wait for transformers, and the need for it.
func mentionsExperts(c *config.File) bool {
	return bytes.Contains(c.Data, []byte("expert")) || bytes.Contains(c.Data, []byte("moe"))
}

// mixtures returns the experts of each block that has any.
func (c *conversion) mixtures(m architecture.Model) ([]mixture, error) {
	kernel, err := kernels.Load(c.Target)
	if err != nil {
		return nil, err
	}
	routed := slices.DeleteFunc(slices.Clone(m.Weights), func(w architecture.Weight) bool { return !w.IsRouted() })
	formats, err := c.formats(routed, kernel.Rules, quantization.Scheme.EngineAttributes)
	if err != nil {
		return nil, err
	}
	if err := c.checkExpertsFound(routed); err != nil {
		return nil, err
	}
	var mixtures []mixture
	for i := 0; i < len(routed); i += 2 {
		if i+1 == len(routed) || !isUpAndDown(routed[i], routed[i+1]) {
			return nil, c.errorf(routed[i].Name(), "these experts are not the two products that the engines' kernel runs")
		}
		up, down := routed[i], routed[i+1]
		if formats[i].String() != formats[i+1].String() {
			return nil, c.errorf(down.Name(), "the engines need one format for both of an expert's products; choose one with --format")
		}
		mixtures = append(mixtures, mixture{down: down, gated: up.N == 2*down.K, attributes: formats[i]})
	}
	c.findSharedExperts(m, mixtures)
	return mixtures, nil
}

func isUpAndDown(up, down architecture.Weight) bool {
	return !up.Down && down.Down && up.K == down.N && (up.N == down.K || up.N == 2*down.K)
}

// checkExpertsFound refuses a quantised checkpoint in which no expert is. Experts are most of a
// model's weights, so it more likely has names for them that tuna does not know.
func (c *conversion) checkExpertsFound(routed []architecture.Weight) error {
	if c.Attributes["format"] != nil {
		return nil
	}
	q, err := quantization.Read(c.File)
	if q == nil || err != nil {
		return err
	}
	for _, w := range routed {
		if q.SchemeOf(w.Parts(c.Multimodal())).Element != quantization.SixteenBits {
			return nil
		}
	}
	return q.At.Errorf("the checkpoint is quantised, but tuna finds no expert that is; " +
		"give --format, with dense if they are in 16 bits")
}

// findSharedExperts adds what each block has of them to its mixture.
func (c *conversion) findSharedExperts(m architecture.Model, mixtures []mixture) {
	q, _ := quantization.Read(c.File) // it has been read before, and only with --format can it have failed
	for i := range mixtures {
		mix := &mixtures[i]
		mix.sharedAlike = true
		for _, w := range m.Weights {
			if w.Block != mix.down.Block || !strings.HasPrefix(w.Role().Name, "shared_") {
				continue
			}
			if w.Role().Name == "shared_out" {
				mix.sharedWidth = w.K * max(w.Experts, 1)
			}
			if q != nil && c.Attributes["format"] == nil {
				alike := q.SchemeOf(w.Parts(c.Multimodal())) == q.SchemeOf(mix.down.Parts(c.Multimodal()))
				mix.sharedAlike = mix.sharedAlike && alike
			}
		}
	}
}

// mixtureShapes returns a rank's share of a mixture. There are two where ranks hold unequal numbers of experts.
func (c *conversion) mixtureShapes(mix mixture, fusedShared int64) ([]shape, error) {
	w := mix.down
	own := rules.Values{"n": w.K, "k": w.N, "experts": w.Experts + fusedShared, "top_k": w.TopK + fusedShared}
	if fusedShared > 0 {
		own["shared"] = fusedShared
	}
	if !mix.gated {
		own["gated"] = false
	}
	width := w.K
	if !c.ExpertParallel {
		var err error
		width, err = c.divide(w.K, cmp.Or(w.WidthKey, "the experts' width"))
		if err != nil {
			return nil, fmt.Errorf("%w; --ep shares the experts out whole", err)
		}
		own["n"] = width
	}
	attributes, err := c.fitScales(mix.attributes, width, w.K, w.N)
	if err != nil {
		return nil, err
	}
	s := shape{name: "experts", kernel: c.Target, sizes: own, attributes: attributes, count: 1}
	if c.ExpertParallel && c.Ranks > 1 {
		return c.shareOutExperts(s, w.Experts)
	}
	return []shape{s}, nil
}

// shareOutExperts returns the shapes of expert parallelism. vLLM gives the first ranks one expert more
// if the ranks do not divide them, and SGLang refuses.
func (c *conversion) shareOutExperts(whole shape, experts int64) ([]shape, error) {
	if experts < c.Ranks {
		return nil, fmt.Errorf("there are only %d experts to share out", experts)
	}
	if _, err := c.divide(experts, "the number of experts"); err != nil && c.Target == forSGLangMoE {
		return nil, err
	}
	most := (experts + c.Ranks - 1) / c.Ranks
	var shapes []shape
	for held := most; held >= experts/c.Ranks; held-- {
		s := whole
		s.sizes = maps.Clone(whole.sizes)
		s.sizes["experts"] = held
		s.sizes["ep"] = c.Ranks
		shapes = append(shapes, s)
	}
	return shapes, nil
}

const (
	engineGroup         = int64(128) // what a group of 0 means for int4 and for blocks
	smallestEngineGroup = 32
)

// fitScales returns a format's attributes for a rank that holds `width` of an expert's wholeWidth.
// The engines halve a group of integers until it divides both sizes, and vLLM does so with FP8's blocks.
func (c *conversion) fitScales(attributes rules.Values, width, wholeWidth, hidden int64) (rules.Values, error) {
	format, _ := attributes["format"].(string)
	group, _ := attributes["group"].(int64)
	if strings.HasSuffix(format, "_block") {
		edge := cmp.Or(group, engineGroup)
		if width == wholeWidth || width%edge == 0 {
			return attributes, nil
		}
		if format != "fp8_block" || c.Target != forVLLMMoE {
			return nil, fmt.Errorf("each rank would hold n = %d, which cuts a scale block of %d in two, "+
				"and tuna knows no file that the engine reads for that; give --ep, or fewer ranks", width, edge)
		}
		c.note("this split cuts the checkpoint's blocks of %d into finer ones, which vLLM 0.26 refuses to do", edge)
		group = edge
	} else if format == "int4" {
		group = cmp.Or(group, engineGroup)
	} else if format != "int8" || group == 0 {
		return attributes, nil
	}
	for width%group != 0 || hidden%group != 0 {
		group /= 2
		if group < smallestEngineGroup {
			return nil, fmt.Errorf("no scale group of %d or more divides n = %d and k = %d; give --ep, or fewer ranks",
				smallestEngineGroup, width, hidden)
		}
	}
	fitted := maps.Clone(attributes)
	fitted["group"] = group
	return fitted, nil
}
