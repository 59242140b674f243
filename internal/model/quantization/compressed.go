package quantization

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/config"
)

// compressed-tensors, whose targets and ignore list hold modules' names, patterns after "re:", and classes.

// linearClass is the target that stands for every linear layer. Tools and engines count experts among them.
const linearClass = "Linear"

// compressedTensors gives a module the scheme of its closest target: a name, else a pattern, else the class.
func compressedTensors(s config.Section) lookup {
	targets := compressedTargets(s)
	if len(targets) == 0 {
		return always(unsupported("compressed-tensors with no quantised weights"))
	}
	var overrides []override
	for _, target := range slices.Sorted(maps.Keys(targets)) { // the library tries patterns in this order
		if text, isPattern := strings.CutPrefix(target, "re:"); isPattern {
			overrides = append(overrides, override{pattern: fromStart(s, text, s.Place("config_groups")), scheme: targets[target]})
		}
	}
	return byName(targets, firstMatch(overrides, always(targets[linearClass]))).except(compressedIgnoreList(s))
}

// byName gives a module the scheme that is listed under one of its names.
func byName(schemes map[string]Scheme, otherwise lookup) lookup {
	return func(names []string) Scheme {
		for _, name := range names {
			if stored, listed := schemes[name]; listed {
				return stored
			}
		}
		return otherwise(names)
	}
}

func compressedTargets(s config.Section) map[string]Scheme {
	targets := map[string]Scheme{}
	for _, entry := range s.Entries("config_groups") {
		group := s.Open(entry.Value)
		if !group.Has("weights") {
			continue
		}
		stored := compressedScheme(group)
		if !group.Has("targets") {
			targets[linearClass] = stored
		}
		for _, target := range group.Texts("targets") {
			targets[target] = stored
		}
	}
	return targets
}

func compressedIgnoreList(s config.Section) func(names []string) bool {
	named := map[string]bool{}
	var patterns []pattern
	for _, entry := range s.Texts("ignore") {
		if text, isPattern := strings.CutPrefix(entry, "re:"); isPattern {
			patterns = append(patterns, fromStart(s, text, s.Place("ignore")))
		} else {
			named[entry] = true
		}
	}
	return func(names []string) bool {
		isNamed := slices.ContainsFunc(names, func(name string) bool { return named[name] })
		return named[linearClass] || isNamed || anyMatches(patterns, names)
	}
}

// compressedScheme reads one of config_groups.
func compressedScheme(s config.Section) Scheme {
	weights := s.Open(s.Keys["weights"])
	stored := compressedElements(weights)
	if stored.Element != int4Element && stored.Element != int8Element && stored.Element != fp8Element {
		return stored
	}
	stored.Act8 = s.Has("input_activations") && s.Open(s.Keys["input_activations"]).Size(8, "num_bits") <= 8
	switch strategy := weights.Word("strategy"); {
	case strategy == "block":
		return stored.inBlocks(blockStructure(weights))
	case strategy == "tensor", strategy == "" && !weights.Has("group_size"):
		stored.scales = byTensor
	}
	return stored
}

func compressedElements(s config.Section) Scheme {
	bits := s.Size(8, "num_bits")
	group := s.Optional("group_size")
	switch {
	case bits >= 16:
		return Scheme{}
	case s.Word("type") != "float":
		stored := integerScheme(bits, group)
		stored.zeros = !s.Flag("symmetric", true)
		// With "weight" the order is undone before the weights are saved.
		stored.actOrder = group > 0 && slices.Contains([]string{"group", "dynamic", "true"}, s.Word("actorder"))
		return stored
	case bits == 4 && group == 16:
		return Scheme{Element: nvfp4Element}
	case bits == 4 && group == 32:
		return Scheme{Element: mxfp4Element}
	case bits == 8 && group == 0:
		return Scheme{Element: fp8Element}
	}
	return unsupported("%d-bit floating-point weights in groups of %d", bits, group)
}

// blockStructure reads [128, 128], which early releases wrote as "128x128".
func blockStructure(s config.Section) []int64 {
	var rows, columns int64
	if _, err := fmt.Sscanf(s.Word("block_structure"), "%dx%d", &rows, &columns); err == nil {
		return []int64{rows, columns}
	}
	return s.Numbers("block_structure")
}
