package quantization

import (
	"cmp"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// NVIDIA's ModelOpt and AMD's Quark, which name modules with wildcards.

// modelOpt reads hf_quant_config.json, or the same keys in config.json.
func modelOpt(s config.Section, method string) lookup {
	if s.Has("quantization") {
		s = s.Open(s.Keys["quantization"])
	}
	algorithm := cmp.Or(s.Word("quant_algo"), modelOptAlgorithms[method])
	l := always(modelOptScheme(algorithm))
	if algorithm == "mixed_precision" {
		listed := map[string]Scheme{}
		for _, entry := range s.Entries("quantized_layers") {
			listed[entry.Name] = modelOptScheme(s.Open(entry.Value).Word("quant_algo"))
		}
		l = byName(listed, always(Scheme{}))
	}
	key, _ := s.Find("exclude_modules", "ignore")
	return l.except(readModuleList(s, key, wildcard).has)
}

// modelOptAlgorithms are those that a quant_method implies.
var modelOptAlgorithms = map[string]string{"modelopt_fp4": "nvfp4", "modelopt_fp8": "fp8", "modelopt_mixed": "mixed_precision"}

func modelOptScheme(algorithm string) Scheme {
	switch {
	case algorithm == "": // only the key-value cache is quantised
		return Scheme{}
	case algorithm == "fp8":
		return Scheme{Element: fp8Element, scales: byTensor, Act8: true}
	case algorithm == "fp8_per_channel_per_token":
		return Scheme{Element: fp8Element, Act8: true}
	case algorithm == "fp8_pb_wo": // engines round its activations, whatever its name says
		return Scheme{Element: fp8Element, scales: byBlock, group: 128, Act8: true}
	case strings.Contains(algorithm, "nvfp4"):
		return Scheme{Element: nvfp4Element}
	case strings.Contains(algorithm, "mxfp4"):
		return Scheme{Element: mxfp4Element}
	}
	return unsupported("weights quantised by ModelOpt's %.30s", rules.Spell(algorithm))
}

func quark(s config.Section) lookup {
	var overrides []override
	for _, entry := range s.Entries("layer_quant_config") {
		overrides = append(overrides, override{pattern: wildcard(s, entry.Name, entry.Key), scheme: quarkScheme(s.Open(entry.Value))})
	}
	usual := quarkScheme(s.Open(s.Keys["global_quant_config"]))
	return firstMatch(overrides, always(usual)).except(readModuleList(s, "exclude", wildcard).has)
}

func quarkScheme(s config.Section) Scheme {
	weights := s.Open(s.Keys["weight"])
	dtype := weights.Word("dtype")
	stored := Scheme{Element: fp8Element, Act8: s.Has("input_tensors")}
	switch scaling := weights.Word("qscheme"); {
	case dtype == "fp8_e4m3" && scaling == "per_channel":
		return stored
	case dtype == "fp8_e4m3" && scaling == "per_tensor":
		stored.scales = byTensor
		return stored
	case dtype == "fp4" && weights.Optional("group_size") == 32:
		return Scheme{Element: mxfp4Element}
	}
	return unsupported("weights quantised by Quark to %.30s", rules.Spell(dtype))
}
