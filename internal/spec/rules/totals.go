package rules

import (
	"maps"
	"slices"
)

// Part is one of a model's problems.
type Part struct {
	Name    string
	Kernel  string
	Rules   *Rules
	Problem Values
}

// Total is the parts that one step of a model runs, whose times are added up.
type Total struct {
	Common  Values // their first dimension, which is the batch size, and the attributes that keep totals apart
	Members []int  // places among the parts
}

// Totals groups parts, in the order of each total's first.
func Totals(parts []Part) []Total {
	var totals []Total
	places := map[string]int{}
	for i, common := range commonValues(parts) {
		key := common.String()
		if _, seen := places[key]; !seen {
			places[key] = len(totals)
			totals = append(totals, Total{Common: common})
		}
		total := &totals[places[key]]
		total.Members = append(total.Members, i)
	}
	return totals
}

// commonValues returns, for each part, the Common of its total.
func commonValues(parts []Part) []Values {
	separating := separatingAttributes(parts)
	var shared []Values
	for _, part := range parts {
		common := Values{}
		for i, name := range part.Rules.Keys() {
			if value, ok := part.Problem[name]; ok && (i == 0 || separating[name]) && !IsRecorded(part.Kernel) { // a program has one total
				common[name] = value
			}
		}
		for name := range part.epilogue() {
			delete(common, name)
		}
		shared = append(shared, common)
	}
	separateSweptEpilogues(parts, shared)
	return shared
}

// epilogue returns a built-in kernel's bias, gate and mode. Layers of one model differ in them, and still add up.
func (p Part) epilogue() Values {
	found := Values{}
	for _, name := range []string{"bias", "gate", "mode"} {
		if value, ok := p.Problem[name]; ok && (p.Kernel == "gemm" || p.Kernel == "moe") {
			found[name] = value
		}
	}
	return found
}

// separateSweptEpilogues splits each total that would otherwise count one layer with two epilogues.
func separateSweptEpilogues(parts []Part, shared []Values) {
	swept := map[string]bool{}
	epilogueOfLayer := map[[2]string]string{}
	for i, part := range parts {
		total, epilogue := shared[i].String(), part.epilogue().String()
		layer := [2]string{total, part.Name}
		if other, seen := epilogueOfLayer[layer]; seen && other != epilogue {
			swept[total] = true
		}
		epilogueOfLayer[layer] = epilogue
	}
	for i, part := range parts {
		if swept[shared[i].String()] {
			maps.Copy(shared[i], part.epilogue())
		}
	}
}

// separatingAttributes returns those that every kernel has, such as the format, and those that a shape is swept over.
func separatingAttributes(parts []Part) map[string]bool {
	separating := map[string]bool{}
	firstOfShape := map[string]Values{}
	for _, part := range parts {
		if firstOfShape[part.Name] == nil {
			firstOfShape[part.Name] = part.Problem
		}
		for _, attribute := range part.Rules.Attributes {
			name := attribute.Name
			if _, seen := separating[name]; !seen {
				separating[name] = everyKernelHas(parts, name)
			}
			if Spell(part.Problem[name]) != Spell(firstOfShape[part.Name][name]) {
				separating[name] = true
			}
		}
	}
	return separating
}

func everyKernelHas(parts []Part, key string) bool {
	lacks := func(part Part) bool { return !slices.Contains(part.Rules.Keys(), key) }
	return !slices.ContainsFunc(parts, lacks)
}
