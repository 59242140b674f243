package hfconfig

import (
	"cmp"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// NVIDIA's ModelOpt and AMD's Quark, which name modules with wildcards.

// modelOpt reads hf_quant_config.json, or the same keys in config.json.
func (s section) modelOpt(method string) lookup {
	if s.has("quantization") {
		s = s.open(s.keys["quantization"])
	}
	algorithm := cmp.Or(s.word("quant_algo"), modelOptAlgorithms[method])
	l := always(modelOptScheme(algorithm))
	if algorithm == "mixed_precision" {
		listed := map[string]scheme{}
		for _, entry := range s.entries("quantized_layers") {
			listed[entry.Name] = modelOptScheme(s.open(entry.Value).word("quant_algo"))
		}
		l = byName(listed, always(scheme{}))
	}
	key, _ := s.find("exclude_modules", "ignore")
	return l.except(s.moduleList(key, s.wildcard).has)
}

// modelOptAlgorithms are those that a quant_method implies.
var modelOptAlgorithms = map[string]string{"modelopt_fp4": "nvfp4", "modelopt_fp8": "fp8", "modelopt_mixed": "mixed_precision"}

func modelOptScheme(algorithm string) scheme {
	switch {
	case algorithm == "": // only the key-value cache is quantised
		return scheme{}
	case algorithm == "fp8":
		return scheme{element: fp8Element, scales: byTensor, act8: true}
	case algorithm == "fp8_per_channel_per_token":
		return scheme{element: fp8Element, act8: true}
	case algorithm == "fp8_pb_wo": // engines round its activations, whatever its name says
		return scheme{element: fp8Element, scales: byBlock, group: 128, act8: true}
	case strings.Contains(algorithm, "nvfp4"):
		return scheme{element: nvfp4Element}
	case strings.Contains(algorithm, "mxfp4"):
		return scheme{element: mxfp4Element}
	}
	return unsupported("weights quantised by ModelOpt's %.30s", rules.Spell(algorithm))
}

func (s section) quark() lookup {
	var overrides []override
	for _, entry := range s.entries("layer_quant_config") {
		overrides = append(overrides, override{pattern: s.wildcard(entry.Name, entry.Key), scheme: s.open(entry.Value).quarkScheme()})
	}
	usual := s.open(s.keys["global_quant_config"]).quarkScheme()
	return firstMatch(overrides, always(usual)).except(s.moduleList("exclude", s.wildcard).has)
}

func (s section) quarkScheme() scheme {
	weights := s.open(s.keys["weight"])
	dtype := weights.word("dtype")
	stored := scheme{element: fp8Element, act8: s.has("input_tensors")}
	switch scaling := weights.word("qscheme"); {
	case dtype == "fp8_e4m3" && scaling == "per_channel":
		return stored
	case dtype == "fp8_e4m3" && scaling == "per_tensor":
		stored.scales = byTensor
		return stored
	case dtype == "fp4" && weights.optional("group_size") == 32:
		return scheme{element: mxfp4Element}
	}
	return unsupported("weights quantised by Quark to %.30s", rules.Spell(dtype))
}
