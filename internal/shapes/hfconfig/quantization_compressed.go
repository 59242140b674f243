package hfconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// compressed-tensors, whose targets and ignore list hold modules' names, patterns after "re:", and classes.

// linearClass is the target that stands for every linear layer. Tools and engines count experts among them.
const linearClass = "Linear"

// compressedTensors gives a module the scheme of its closest target: a name, else a pattern, else the class.
func (s section) compressedTensors() lookup {
	targets := s.compressedTargets()
	if len(targets) == 0 {
		return always(unsupported("compressed-tensors with no quantised weights"))
	}
	var overrides []override
	for _, target := range slices.Sorted(maps.Keys(targets)) { // the library tries patterns in this order
		if text, isPattern := strings.CutPrefix(target, "re:"); isPattern {
			overrides = append(overrides, override{pattern: s.fromStart(text, s.place("config_groups")), scheme: targets[target]})
		}
	}
	return byName(targets, firstMatch(overrides, always(targets[linearClass]))).except(s.compressedIgnoreList())
}

// byName gives a module the scheme that is listed under one of its names.
func byName(schemes map[string]scheme, otherwise lookup) lookup {
	return func(names []string) scheme {
		for _, name := range names {
			if stored, listed := schemes[name]; listed {
				return stored
			}
		}
		return otherwise(names)
	}
}

func (s section) compressedTargets() map[string]scheme {
	targets := map[string]scheme{}
	for _, entry := range s.entries("config_groups") {
		group := s.open(entry.Value)
		if !group.has("weights") {
			continue
		}
		stored := group.compressedScheme()
		if !group.has("targets") {
			targets[linearClass] = stored
		}
		for _, target := range group.texts("targets") {
			targets[target] = stored
		}
	}
	return targets
}

func (s section) compressedIgnoreList() func(names []string) bool {
	named := map[string]bool{}
	var patterns []pattern
	for _, entry := range s.texts("ignore") {
		if text, isPattern := strings.CutPrefix(entry, "re:"); isPattern {
			patterns = append(patterns, s.fromStart(text, s.place("ignore")))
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
func (s section) compressedScheme() scheme {
	weights := s.open(s.keys["weights"])
	stored := weights.compressedElements()
	if stored.element != int4Element && stored.element != int8Element && stored.element != fp8Element {
		return stored
	}
	stored.act8 = s.has("input_activations") && s.open(s.keys["input_activations"]).size(8, "num_bits") <= 8
	switch strategy := weights.word("strategy"); {
	case strategy == "block":
		return stored.inBlocks(weights.blockStructure())
	case strategy == "tensor", strategy == "" && !weights.has("group_size"):
		stored.scales = byTensor
	}
	return stored
}

func (s section) compressedElements() scheme {
	bits := s.size(8, "num_bits")
	group := s.optional("group_size")
	switch {
	case bits >= 16:
		return scheme{}
	case s.word("type") != "float":
		stored := integerScheme(bits, group)
		stored.zeros = !s.flag("symmetric", true)
		// With "weight" the order is undone before the weights are saved.
		stored.actOrder = group > 0 && slices.Contains([]string{"group", "dynamic", "true"}, s.word("actorder"))
		return stored
	case bits == 4 && group == 16:
		return scheme{element: nvfp4Element}
	case bits == 4 && group == 32:
		return scheme{element: mxfp4Element}
	case bits == 8 && group == 0:
		return scheme{element: fp8Element}
	}
	return unsupported("%d-bit floating-point weights in groups of %d", bits, group)
}

// blockStructure reads [128, 128], which early releases wrote as "128x128".
func (s section) blockStructure() []int64 {
	var rows, columns int64
	if _, err := fmt.Sscanf(s.word("block_structure"), "%dx%d", &rows, &columns); err == nil {
		return []int64{rows, columns}
	}
	return s.numbers("block_structure")
}
