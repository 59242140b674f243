package rules

import "slices"

// Part is one of a model's problems.
type Part struct {
	Name    string
	Rules   *Rules
	Problem Values
}

// Totalled returns, for each part, the values that it shares with those that it is added up with: its first
// dimension, which is the batch size, and the attributes that keep totals apart.
func Totalled(parts []Part) []Values {
	separating := separatingAttributes(parts)
	var shared []Values
	for _, part := range parts {
		common := Values{}
		for i, name := range part.Rules.Keys() {
			if value, ok := part.Problem[name]; ok && (i == 0 || separating[name]) {
				common[name] = value
			}
		}
		shared = append(shared, common)
	}
	return shared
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
