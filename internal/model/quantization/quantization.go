// Package quantization tells from a checkpoint's config how each of its weights is stored.
package quantization

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Settings is what a checkpoint says of how its weights are stored.
type Settings struct {
	config.Section
	lookup
	Method string
}

// lookup returns the scheme of one of the checkpoint's modules, given all the names that it may go by.
type lookup func(names []string) Scheme

func always(s Scheme) lookup { return func([]string) Scheme { return s } }

// except leaves some modules in 16 bits.
func (l lookup) except(excluded func(names []string) bool) lookup {
	return func(names []string) Scheme {
		if excluded(names) {
			return Scheme{}
		}
		return l(names)
	}
}

// SchemeOf returns the scheme of a weight, whose parts must agree.
func (q *Settings) SchemeOf(parts [][]string) Scheme {
	first := q.lookup(parts[0])
	for _, names := range parts[1:] {
		if other := q.lookup(names); other != first {
			return unsupported("one layer made of %s and of %s", first, other)
		}
	}
	return first
}

// Read reads config.json's, or else a sidecar's. It returns nil if there is none.
func Read(c *config.File) (*Settings, error) {
	_, n := c.Top.Find("quantization_config", "compression_config")
	if n.Absent() {
		n = c.Text.Keys["quantization_config"]
	}
	own := config.NewSection(n)
	// Some of ModelOpt's checkpoints only name it here, and leave the rest to its sidecar.
	onlyNamed := methodOf(own) == "modelopt" && !own.Has("quant_algo", "quantization")
	if !n.Absent() && !onlyNamed {
		return readQuantization(c, own, methodOf(own))
	}
	for _, sidecar := range config.Loaders.Sidecars {
		s, found, err := c.Sidecar(sidecar.File)
		if err != nil {
			return nil, err
		}
		if found {
			return readQuantization(c, s, cmp.Or(methodOf(s), sidecar.Method))
		}
	}
	if onlyNamed {
		return nil, n.Errorf("quant_algo is missing, and so is hf_quant_config.json; choose a format with --format")
	}
	return nil, nil
}

// methodOf returns quant_method, which older tools left out.
func methodOf(s config.Section) string {
	switch {
	case s.Has("quant_method"):
		return strings.ReplaceAll(s.Word("quant_method"), "-", "_")
	case s.Has("quant_algo", "quantization"):
		return "modelopt"
	case s.Flag("load_in_4bit", false) || s.Flag("load_in_8bit", false):
		return "bitsandbytes"
	}
	return ""
}

func readQuantization(c *config.File, s config.Section, method string) (*Settings, error) {
	var l lookup
	switch method {
	case "gptq", "gptq_marlin":
		l = gptq(s)
	case "awq", "awq_marlin":
		l = awq(s)
	case "auto_round":
		l = autoRound(s)
	case "compressed_tensors":
		l = compressedTensors(s)
	case "modelopt", "modelopt_fp4", "modelopt_fp8", "modelopt_mixed":
		l = modelOpt(s, method)
	case "quark":
		l = quark(s)
	case "fp8":
		l = fp8(s, cmp.Or(s.Word("store_dtype", "expert_dtype"), c.Text.Word("expert_dtype")))
	default:
		l = always(uniformScheme(s, method))
	}
	// Any method may have transformers' lists of the modules to leave alone.
	for _, key := range []string{"modules_to_not_convert", "ignored_layers", "llm_int8_skip_modules"} {
		l = l.except(readModuleList(s, key, pythonPattern).has)
	}
	return &Settings{Section: s, lookup: l, Method: method}, s.Err()
}

// uniformScheme reads the methods that store every module alike.
func uniformScheme(s config.Section, method string) Scheme {
	switch method {
	case "mxfp4":
		return Scheme{Element: mxfp4Element}
	case "nvfp4":
		return Scheme{Element: nvfp4Element}
	case "bitsandbytes":
		return bitsandbytesScheme(s)
	case "fbgemm_fp8", "w8a8_fp8":
		return Scheme{Element: fp8Element, Act8: true}
	case "w8a8_int8":
		return Scheme{Element: int8Element, Act8: true}
	case "blockwise_int8":
		return Scheme{Element: int8Element, Act8: true}.inBlocks(s.Numbers("weight_block_size"))
	case "experts_int8":
		return Scheme{Element: int8Element, expertsInt8: true}
	}
	return unsupported("weights quantised by %.60s", rules.Spell(method))
}

func bitsandbytesScheme(s config.Section) Scheme {
	if s.Flag("load_in_8bit", false) {
		return Scheme{Element: int8Element}
	}
	if s.Word("bnb_4bit_quant_type") == "nf4" {
		return Scheme{Element: nf4Element}
	}
	return Scheme{Element: bitsandbytesFP4Element}
}

// fp8 reads transformers' own method, under which routed experts may have a type of their own.
func fp8(s config.Section, expertType string) lookup {
	usual := Scheme{Element: fp8Element, scales: byTensor, Act8: true}
	if s.Has("weight_block_size") {
		usual = usual.inBlocks(s.Numbers("weight_block_size"))
	}
	return func(names []string) Scheme {
		if strings.HasSuffix(expertType, "fp4") && isRoutedExpert(names) {
			return Scheme{Element: mxfp4Element}
		}
		return usual
	}
}

func isRoutedExpert(names []string) bool {
	return slices.ContainsFunc(names, architecture.ExpertsModule.MatchString)
}
