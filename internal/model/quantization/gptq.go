package quantization

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// GPTQ, AWQ and auto-round, whose configs descend from one another.

// groupSize reads one that is 128 unless it is given, and -1 for a scale a row.
func groupSize(s config.Section, names ...string) int64 {
	if !s.Has(names...) {
		return 128
	}
	return s.Optional(names...)
}

func gptqScheme(s config.Section) Scheme {
	stored := integerScheme(s.Size(4, "bits"), groupSize(s, "group_size"))
	if stored.Element == SixteenBits {
		return stored
	}
	stored.zeros = !s.Flag("sym", true)
	stored.actOrder = s.Flag("desc_act", false) && stored.group > 0 // with one scale a row, the order changes nothing
	return stored
}

// override is the scheme of the modules that a pattern matches.
type override struct {
	pattern pattern
	scheme  Scheme
}

// firstMatch gives a module the scheme of the first override that matches it.
func firstMatch(overrides []override, otherwise lookup) lookup {
	return func(names []string) Scheme {
		for _, o := range overrides {
			if o.pattern.matches(names) {
				return o.scheme
			}
		}
		return otherwise(names)
	}
}

// gptq reads `dynamic`, where a pattern after -: skips modules and any other changes their settings.
func gptq(s config.Section) lookup {
	var overrides []override
	for _, entry := range s.Entries("dynamic") {
		text, skips := strings.CutPrefix(entry.Name, "-:")
		o := override{pattern: fromStart(s, strings.TrimPrefix(text, "+:"), entry.Key)}
		if !skips {
			o.scheme = gptqScheme(s.OverriddenBy(entry.Value))
		}
		overrides = append(overrides, o)
	}
	return firstMatch(overrides, always(gptqScheme(s))).except(notListed(s.Texts("modules_in_block_to_quantize")))
}

// notListed reads optimum's list of the modules that are quantised, if there is one. As in vLLM, a list
// that names no expert says nothing of them.
func notListed(listed []string) func(names []string) bool {
	namesExperts := slices.ContainsFunc(listed, func(name string) bool { return strings.Contains("."+name, ".experts") })
	return func(names []string) bool {
		if len(listed) == 0 || isRoutedExpert(names) && !namesExperts {
			return false
		}
		return !containsAny(names, listed)
	}
}

// awq leaves out each module whose name has an entry of modules_to_not_convert anywhere in it.
func awq(s config.Section) lookup {
	stored := integerScheme(s.Size(4, "bits", "w_bit"), groupSize(s, "group_size", "q_group_size"))
	stored.zeros = s.Flag("zero_point", true)
	// An entry for routers, such as mlp.gate, is not meant for gate_proj.
	excluded := slices.DeleteFunc(s.Texts("modules_to_not_convert"), func(text string) bool {
		return text == "" || strings.HasSuffix(text, "gate")
	})
	return always(stored).except(func(names []string) bool { return containsAny(names, excluded) })
}

// autoRound reads extra_config, whose keys are modules' names, the ends of them, or patterns.
func autoRound(s config.Section) lookup {
	named := map[string]Scheme{}
	var overrides []override
	for _, entry := range s.Entries("extra_config") {
		stored := autoRoundScheme(s.OverriddenBy(entry.Value))
		if isPlainName(entry.Name) {
			named[entry.Name] = stored
		} else {
			overrides = append(overrides, override{pattern: anywhere(s, entry.Name, entry.Key), scheme: stored})
		}
	}
	byPattern := firstMatch(overrides, always(autoRoundScheme(s)).except(outsideQuantisedBlocks(s)))
	return func(names []string) Scheme {
		for _, name := range names {
			for ending := range endings(name) {
				if stored, found := named[ending]; found {
					return stored
				}
			}
		}
		return byPattern(names)
	}
}

// outsideQuantisedBlocks reads block_name_to_quantize: a list of beginnings of names, or one text with commas.
func outsideQuantisedBlocks(s config.Section) func(names []string) bool {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	blocks := strings.FieldsFunc(strings.Join(s.Texts("block_name_to_quantize"), ","), isSeparator)
	return func(names []string) bool {
		for _, name := range names {
			if slices.ContainsFunc(blocks, func(block string) bool { return strings.HasPrefix(name, block) }) {
				return false
			}
		}
		return len(blocks) > 0
	}
}

func autoRoundScheme(s config.Section) Scheme {
	bits := s.Size(4, "bits")
	dataType := cmp.Or(s.Word("data_type"), "int")
	act8 := s.Size(16, "act_bits") <= 8
	switch {
	case bits >= 16:
		return Scheme{}
	case dataType == "int" || dataType == "int_sym" || dataType == "int_asym":
		stored := gptqScheme(s)
		stored.Act8 = act8
		return stored
	case bits == 4 && strings.HasPrefix(dataType, "mx_fp"):
		return Scheme{Element: mxfp4Element}
	case bits == 4 && strings.HasPrefix(dataType, "nv_fp"):
		return Scheme{Element: nvfp4Element}
	case bits == 8 && strings.HasPrefix(dataType, "fp"):
		return autoRoundFP8(s, act8)
	}
	return unsupported("%d-bit weights of auto-round's type %.30s", bits, rules.Spell(dataType))
}

// autoRoundFP8 reads a group_size that is a block's shape, 0 for one scale in all, or -1 for one a row.
func autoRoundFP8(s config.Section, act8 bool) Scheme {
	stored := Scheme{Element: fp8Element, Act8: act8}
	if s.Keys["group_size"].IsList() {
		return stored.inBlocks(s.Numbers("group_size"))
	}
	stored.group = groupSize(s, "group_size")
	if stored.group > 0 {
		stored.scales = byGroup
	} else if s.Word("group_size") == "0" {
		stored.scales = byTensor
	}
	return stored
}
