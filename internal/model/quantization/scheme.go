package quantization

import (
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Scheme is how a checkpoint stores one weight. The zero scheme is 16 bits.
type Scheme struct {
	Element  element
	scales   scales
	group    int64 // weights under one scale along k; for blocks, their edge
	zeros    bool
	actOrder bool
	Act8     bool // activations are rounded to 8 bits too

	expertsInt8 bool   // vLLM's experts_int8, the one scheme by row that its Triton kernel runs with 16-bit activations
	description string // of an otherElement
}

type element int

// The kinds of element.
const (
	SixteenBits element = iota
	int4Element
	int8Element
	fp8Element
	mxfp4Element
	nvfp4Element
	nf4Element
	bitsandbytesFP4Element
	otherElement // one that none of tuna's kernels has
)

// scales says which weights share a scale.
type scales int

const (
	byRow scales = iota
	byTensor
	byGroup
	byBlock
)

func unsupported(format string, args ...any) Scheme {
	return Scheme{Element: otherElement, description: fmt.Sprintf(format, args...)}
}

// integerScheme takes a group of 0 for one scale a row.
func integerScheme(bits, group int64) Scheme {
	s := Scheme{group: group}
	if group > 0 {
		s.scales = byGroup
	}
	switch bits {
	case 4:
		s.Element = int4Element
	case 8:
		s.Element = int8Element
	case 16, 32:
		return Scheme{}
	default:
		return unsupported("%d-bit weights", bits)
	}
	return s
}

// inBlocks returns the scheme with a scale for each block of some shape.
func (s Scheme) inBlocks(shape []int64) Scheme {
	if len(shape) != 2 || shape[0] != shape[1] || shape[0] < 1 {
		return unsupported("weights scaled in blocks of %v, which are not square", shape)
	}
	s.scales = byBlock
	s.group = shape[0]
	return s
}

var elementNames = map[element]string{
	SixteenBits: "16-bit", int4Element: "int4", int8Element: "int8", fp8Element: "fp8", mxfp4Element: "mxfp4",
	nvfp4Element: "nvfp4", nf4Element: "nf4", bitsandbytesFP4Element: "bitsandbytes fp4",
}

func (s Scheme) String() string {
	if s.Element == otherElement {
		return s.description
	}
	text := elementNames[s.Element] + " weights"
	if s.scales == byGroup {
		text += fmt.Sprintf(" in groups of %d", s.group)
	}
	if s.scales == byBlock {
		text += fmt.Sprintf(" in blocks of %d × %d", s.group, s.group)
	}
	if s.zeros {
		text += " with zero points"
	}
	if s.actOrder {
		text += " in act-order"
	}
	if s.Act8 {
		text += " with 8-bit activations"
	}
	return text
}

// bitsandbytes scales blocks of 64 weights, and its "fp4" is a table of its own, not E2M1.
const bitsandbytesGroup = int64(64)

func bitsandbytesTable() []any {
	var table []any
	for _, sign := range []float64{1, -1} {
		for _, level := range []float64{0, 0.0625, 8, 12, 4, 6, 2, 3} {
			table = append(table, float64(float32(sign*level/12)))
		}
	}
	return table
}

const fp8Group = 128

// narrowGroup is the group that the loaders cut a wider one into, by repeating its scale.
func (s Scheme) narrowGroup() int64 {
	for _, group := range []int64{128, 64, 32} {
		if s.group > 0 && s.group%group == 0 {
			return group
		}
	}
	return s.group
}

// GemmAttributes is the translation for gemm and moe. They run any weights with 16-bit activations.
func (s Scheme) GemmAttributes() (rules.Values, error) {
	switch s.Element {
	case SixteenBits:
		return nil, nil
	case mxfp4Element, nvfp4Element:
		return rules.Values{"format": elementNames[s.Element]}, nil
	case nf4Element:
		return rules.Values{"format": "nf4", "group": bitsandbytesGroup}, nil
	case bitsandbytesFP4Element:
		return rules.Values{"format": "table4", "group": bitsandbytesGroup, "table": bitsandbytesTable()}, nil
	case int4Element:
		if s.scales != byBlock {
			return rules.Values{"format": "int4", "group": s.narrowGroup(), "zeros": s.zeros, "act_order": s.actOrder}, nil
		}
	case int8Element:
		if s.scales != byBlock {
			return rules.Values{"format": "int8", "group": s.narrowGroup(), "zeros": s.zeros, "act_order": s.actOrder}, nil
		}
	case fp8Element: // loaders give each row its tensor's scale, and a smaller block's
		if s.scales == byBlock && s.group%fp8Group == 0 {
			return rules.Values{"format": "fp8", "group": int64(fp8Group), "block_rows": int64(fp8Group)}, nil
		}
		if group := s.narrowGroup(); group == 0 || group == fp8Group {
			return rules.Values{"format": "fp8", "group": group}, nil
		}
	}
	return nil, fmt.Errorf("tuna has no format for %s", s)
}

// The engines' names for 8-bit weights that meet 8-bit activations.
var (
	engineFP8Formats  = map[scales]string{byTensor: "fp8_tensor", byRow: "fp8_channel", byBlock: "fp8_block"}
	engineInt8Formats = map[scales]string{byRow: "int8_channel", byBlock: "int8_block"}
)

// EngineAttributes is the translation for vllm-moe and sglang-moe.
func (s Scheme) EngineAttributes() (rules.Values, error) {
	isInteger := s.Element == int4Element || s.Element == int8Element
	format := ""
	switch {
	case s.Element == SixteenBits:
		format = "dense"
	case s.Element == fp8Element && s.Act8:
		format = engineFP8Formats[s.scales]
	case s.Element == int8Element && s.Act8 && !s.zeros:
		format = engineInt8Formats[s.scales]
	case isInteger && s.scales == byGroup && !s.Act8 && !s.actOrder, s.expertsInt8:
		format = elementNames[s.Element]
	}
	if format == "" {
		return nil, fmt.Errorf("the engines' Triton MoE kernel has no format for %s", s)
	}
	return rules.Values{"format": format, "group": s.group, "zeros": s.zeros}, nil
}
