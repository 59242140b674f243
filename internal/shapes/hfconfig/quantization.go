package hfconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// quantization is what a checkpoint says of how its weights are stored.
type quantization struct {
	section
	lookup
}

// lookup returns the scheme of one of the checkpoint's modules, given all the names that it may go by.
type lookup func(names []string) scheme

func always(s scheme) lookup { return func([]string) scheme { return s } }

// except leaves some modules in 16 bits.
func (l lookup) except(excluded func(names []string) bool) lookup {
	return func(names []string) scheme {
		if excluded(names) {
			return scheme{}
		}
		return l(names)
	}
}

// schemeOf returns the scheme of a weight, whose parts must agree.
func (q *quantization) schemeOf(parts [][]string) scheme {
	first := q.lookup(parts[0])
	for _, names := range parts[1:] {
		if other := q.lookup(names); other != first {
			return unsupported("one layer made of %s and of %s", first, other)
		}
	}
	return first
}

// sidecars are the files in which some tools describe their work, with the method that each implies.
var sidecars = []struct{ file, method string }{
	{file: "hf_quant_config.json", method: "modelopt"},
	{file: "quantize_config.json", method: "gptq"},
	{file: "quant_config.json", method: "awq"},
}

// quantization reads config.json's, or else a sidecar's. It returns nil if there is none.
func (c *checkpoint) quantization() (*quantization, error) {
	_, n := c.top.find("quantization_config", "compression_config")
	if n.Absent() {
		n = c.text.keys["quantization_config"]
	}
	own := newSection(n)
	// Some of ModelOpt's checkpoints only name it here, and leave the rest to its sidecar.
	onlyNamed := own.method() == "modelopt" && !own.has("quant_algo", "quantization")
	if !n.Absent() && !onlyNamed {
		return c.readQuantization(own, own.method())
	}
	for _, sidecar := range sidecars {
		s, found, err := c.sidecar(sidecar.file)
		if err != nil {
			return nil, err
		}
		if found {
			return c.readQuantization(s, cmp.Or(s.method(), sidecar.method))
		}
	}
	if onlyNamed {
		return nil, n.Errorf("quant_algo is missing, and so is hf_quant_config.json; choose a format with --format")
	}
	return nil, nil
}

// method returns quant_method, which older tools left out.
func (s section) method() string {
	switch {
	case s.has("quant_method"):
		return strings.ReplaceAll(s.word("quant_method"), "-", "_")
	case s.has("quant_algo", "quantization"):
		return "modelopt"
	case s.flag("load_in_4bit", false) || s.flag("load_in_8bit", false):
		return "bitsandbytes"
	}
	return ""
}

func (c *checkpoint) readQuantization(s section, method string) (*quantization, error) {
	var l lookup
	switch method {
	case "gptq", "gptq_marlin":
		l = s.gptq()
	case "awq", "awq_marlin":
		l = s.awq()
	case "auto_round":
		l = s.autoRound()
	case "compressed_tensors":
		l = s.compressedTensors()
	case "modelopt", "modelopt_fp4", "modelopt_fp8", "modelopt_mixed":
		l = s.modelOpt(method)
	case "quark":
		l = s.quark()
	case "fp8":
		l = s.fp8(cmp.Or(s.word("store_dtype", "expert_dtype"), c.text.word("expert_dtype")))
	default:
		l = always(s.uniformScheme(method))
	}
	// Any method may have transformers' lists of the modules to leave alone.
	for _, key := range []string{"modules_to_not_convert", "ignored_layers", "llm_int8_skip_modules"} {
		l = l.except(s.moduleList(key, s.pythonPattern).has)
	}
	return &quantization{section: s, lookup: l}, s.err()
}

// uniformScheme reads the methods that store every module alike.
func (s section) uniformScheme(method string) scheme {
	switch method {
	case "mxfp4":
		return scheme{element: mxfp4Element}
	case "nvfp4":
		return scheme{element: nvfp4Element}
	case "bitsandbytes":
		return s.bitsandbytes()
	case "fbgemm_fp8", "w8a8_fp8":
		return scheme{element: fp8Element, act8: true}
	case "w8a8_int8":
		return scheme{element: int8Element, act8: true}
	case "blockwise_int8":
		return scheme{element: int8Element, act8: true}.inBlocks(s.numbers("weight_block_size"))
	case "experts_int8":
		return scheme{element: int8Element, expertsInt8: true}
	}
	return unsupported("weights quantised by %.60s", rules.Spell(method))
}

func (s section) bitsandbytes() scheme {
	if s.flag("load_in_8bit", false) {
		return scheme{element: int8Element}
	}
	if s.word("bnb_4bit_quant_type") == "nf4" {
		return scheme{element: nf4Element}
	}
	return scheme{element: bitsandbytesFP4Element}
}

// fp8 reads transformers' own method, under which routed experts may have a type of their own.
func (s section) fp8(expertType string) lookup {
	usual := scheme{element: fp8Element, scales: byTensor, act8: true}
	if s.has("weight_block_size") {
		usual = usual.inBlocks(s.numbers("weight_block_size"))
	}
	return func(names []string) scheme {
		if strings.HasSuffix(expertType, "fp4") && isRoutedExpert(names) {
			return scheme{element: mxfp4Element}
		}
		return usual
	}
}

func isRoutedExpert(names []string) bool {
	return slices.ContainsFunc(names, expertsModule.MatchString)
}
