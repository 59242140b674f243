package manifest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

const (
	manifestVersion = 1
	maxExtends      = 8 // a longer chain of manifests is taken to be a circle

	// The top-level keys. A value is overridden whole, and a section entry by entry.
	valueKeys   = "version extends name source compiler options include layout tolerance work cublas independent_rows cost"
	sectionKeys = "dimensions attributes requires parameters let constraints prune defines buffers setup prepare reference launches"
)

// The entries of these sections need no names, so each may be a list.
var (
	ruleSections   = []string{"requires", "constraints", "prune"}
	launchSections = []string{"setup", "prepare", "reference", "launches"}
)

// document is a manifest merged with those it extends.
type document struct {
	root     yamlnode.Node // of the manifest that was asked for
	values   record
	sections map[string][]yamlnode.Field
}

// document reads a manifest's top level, over that of its base.
func (l *loader) document(root yamlnode.Node, depth int) document {
	// The version comes first, since a later one may have keys that this one would refuse.
	l.checkVersion(root)
	own := l.record(root, valueKeys+" "+sectionKeys+" "+pythonKeys)
	doc := l.baseDocument(own["extends"], depth)
	doc.root = root
	maps.Copy(doc.values, own)
	for _, section := range strings.Fields(sectionKeys) {
		for _, entry := range l.entries(own[section], section) {
			doc.sections[section] = override(doc.sections[section], entry)
		}
	}
	return doc
}

func (l *loader) checkVersion(root yamlnode.Node) {
	top, _ := root.Record()
	if version := l.positive(top["version"], manifestVersion); version > manifestVersion {
		l.fail(top["version"], "this is a version %d manifest, and this tuna reads up to version %d", version, manifestVersion)
	}
}

// baseDocument reads the manifest that `extends` names. With none it is empty.
func (l *loader) baseDocument(extends yamlnode.Node, depth int) document {
	empty := document{values: record{}, sections: map[string][]yamlnode.Field{}}
	if extends.Absent() {
		return empty
	}
	if depth > maxExtends {
		l.fail(extends, "manifests extend each other in a circle")
		return empty
	}
	return l.document(l.parse(l.path(extends), extends), depth+1)
}

// override adds an entry to a section, or replaces the one of that name. A null entry removes it.
func override(section []yamlnode.Field, entry yamlnode.Field) []yamlnode.Field {
	i := slices.IndexFunc(section, func(f yamlnode.Field) bool { return f.Name == entry.Name })
	if i < 0 {
		return append(section, entry)
	}
	if entry.Value.Absent() {
		return slices.Delete(section, i, i+1)
	}
	section[i] = entry
	return section
}

// entries reads a section. In a list, a rule is named by its text and a launch by its place.
func (l *loader) entries(n yamlnode.Node, section string) []yamlnode.Field {
	holdsRules := slices.Contains(ruleSections, section)
	mayBeList := holdsRules || slices.Contains(launchSections, section)
	if !n.IsList() || !mayBeList {
		return l.fields(n)
	}
	var fields []yamlnode.Field
	for i, item := range n.Phrases() {
		name := strconv.Itoa(i + 1)
		if holdsRules {
			name = l.text(item)
		}
		fields = append(fields, yamlnode.Field{Name: name, Key: item, Value: item})
	}
	return fields
}
