package hfconfig

import (
	"cmp"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/rules"
)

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

// quantization returns the gemm attributes that a quantization_config stands for.
func (s section) quantization() rules.Values {
	method := s.word("quant_method")
	if method == "" && (s.flag("load_in_4bit", false) || s.flag("load_in_8bit", false)) {
		method = "bitsandbytes"
	}
	switch method {
	case "gptq", "auto-round":
		return s.integers(s.size(4, "bits"), s.group("group_size"), !s.flag("sym", true), s.flag("desc_act", false))
	case "awq":
		return s.integers(s.size(4, "bits", "w_bit"), s.group("group_size", "q_group_size"), s.flag("zero_point", true), false)
	case "bitsandbytes":
		if s.flag("load_in_8bit", false) {
			return rules.Values{"format": "int8"}
		} else if s.word("bnb_4bit_quant_type") == "nf4" {
			return rules.Values{"format": "nf4", "group": bitsandbytesGroup}
		}
		return rules.Values{"format": "table4", "group": bitsandbytesGroup, "table": bitsandbytesTable()}
	case "mxfp4", "nvfp4":
		return rules.Values{"format": method}
	case "modelopt", "modelopt_fp4":
		if method = cmp.Or(s.word("quant_algo"), method); strings.Contains(method, "nvfp4") || method == "modelopt_fp4" {
			return rules.Values{"format": "nvfp4"}
		}
	case "compressed-tensors", "compressed_tensors":
		return s.compressed()
	}
	return s.unsupported("weights quantised by " + rules.Spell(method))
}

func (s section) unsupported(what string) rules.Values {
	s.keep(s.at.Errorf("tuna has no format for %s; choose one with --format", what))
	return rules.Values{}
}

// group reads a group size, for which GPTQ and AWQ assume 128.
func (s section) group(names ...string) int64 {
	if s.word(names...) == "" {
		return 128
	}
	return s.optional(names...)
}

func (s section) integers(bits, group int64, zeros, reordered bool) rules.Values {
	switch {
	case bits == 4:
		return rules.Values{"format": "int4", "group": group, "zeros": zeros, "act_order": reordered && group > 0}
	case bits == 8 && group == 0 && !zeros:
		return rules.Values{"format": "int8"}
	case bits == 8:
		return s.unsupported("8-bit weights with groups or zero points")
	}
	return s.unsupported(rules.Spell(bits) + "-bit weights")
}

// compressed reads compressed-tensors' config_groups, which must agree with each other.
func (s section) compressed() (found rules.Values) {
	groups, err := s.keys["config_groups"].Fields()
	s.keep(err)
	for _, group := range groups {
		w := s.open(group.Value)
		if w.keys["weights"].Absent() {
			continue
		}
		w = w.open(w.keys["weights"])
		var scheme rules.Values
		switch bits, size := w.size(8, "num_bits"), w.optional("group_size"); {
		case w.word("type") != "float":
			order := w.word("actorder")
			scheme = w.integers(bits, size, !w.flag("symmetric", true), order == "group" || order == "dynamic" || order == "true")
		case bits == 4 && size == 16:
			scheme = rules.Values{"format": "nvfp4"}
		case bits == 4 && size == 32:
			scheme = rules.Values{"format": "mxfp4"}
		default:
			return w.unsupported(rules.Spell(bits) + "-bit floating-point weights")
		}
		if found != nil && found.String() != scheme.String() {
			return w.unsupported("a mixture of schemes")
		}
		found = scheme
	}
	if found == nil {
		return s.unsupported("compressed-tensors with no quantised weights")
	}
	return found
}
