package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

type changeGroup struct {
	kind    string
	changes []parammap.Change
}

// changeGroups puts the bad news first.
func changeGroups(c parammap.Changes) []changeGroup {
	return []changeGroup{
		{kind: "lost", changes: c.Lost},
		{kind: "slower", changes: c.Slower},
		{kind: "faster", changes: c.Faster},
		{kind: "added", changes: c.Added},
		{kind: "changed", changes: c.Changed},
	}
}

// DiffTable has a row for each change between two maps.
func DiffTable(c parammap.Changes) table.Table {
	t := table.Table{{"change", "name", "problem", "old µs", "new µs", "time", "what differs"}}
	for _, group := range changeGroups(c) {
		for _, change := range group.changes {
			growth := "-"
			details := ""
			if change.Old != nil && change.New != nil {
				growth = fmt.Sprintf("%+.1f%%", 100*(change.New.TimeUS/change.Old.TimeUS-1))
				details = entryDifferences(change.Old, change.New)
			}
			e := cmp.Or(change.New, change.Old)
			t.Add(group.kind, e.Name, e.Key().String(), entryTime(change.Old), entryTime(change.New), growth, details)
		}
	}
	return t
}

// DiffSummary counts the changes of each kind.
func DiffSummary(c parammap.Changes) string {
	var parts []string
	for _, group := range changeGroups(c) {
		if len(group.changes) > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", len(group.changes), group.kind))
		}
	}
	parts = append(parts, fmt.Sprintf("%d unchanged", c.Unchanged))
	return strings.Join(parts, ", ")
}

func entryTime(e *parammap.Entry) string {
	if e == nil {
		return "-"
	}
	return table.Figure("%.2f", e.TimeUS)
}

func entryDifferences(before, after *parammap.Entry) string {
	var parts []string
	compare := func(name string, oldValue, newValue any) {
		oldText := rules.Spell(cmp.Or(oldValue, "none"))
		newText := rules.Spell(cmp.Or(newValue, "none"))
		if oldText != newText {
			parts = append(parts, fmt.Sprintf("%s %s -> %s", name, oldText, newText))
		}
	}
	both := maps.Clone(before.Config)
	maps.Copy(both, after.Config)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		compare(name, before.Config[name], after.Config[name])
	}
	compare("source", before.Source, after.Source)
	compare("NVRTC", before.NVRTC, after.NVRTC)
	compare("stale", before.Stale, after.Stale)
	return strings.Join(parts, ", ")
}
