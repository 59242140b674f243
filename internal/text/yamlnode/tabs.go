package yamlnode

import (
	"bytes"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"
)

// indentation includes the dashes of list items, and starts after a lone carriage return too.
var indentation = regexp.MustCompile(`(?m)(^|\r)[ \t]*(-[ \t]+)*`)

// parseTabbed reads a file that is indented with tabs, which YAML forbids. It takes the file only if
// it means the same at each of the usual tab widths at which it can be read.
func parseTabbed(file string, text []byte) (root Node, ok bool) {
	if !bytes.Contains(text, []byte("\t")) {
		return Node{}, false
	}
	for _, width := range []int{8, 4, 2} {
		spaced := indentation.ReplaceAllFunc(text, func(indent []byte) []byte { return expandTabs(indent, width) })
		reading, err := parse(file, spaced)
		if err != nil {
			continue
		}
		if ok && !alike(root.y, reading.y) {
			return Node{}, false
		}
		root, ok = reading, true
	}
	return root, ok
}

func expandTabs(indent []byte, width int) (spaced []byte) {
	lineStart := bytes.IndexByte(indent, '\r') + 1
	for _, c := range indent {
		if c != '\t' {
			spaced = append(spaced, c)
			continue
		}
		column := len(spaced) - lineStart
		spaced = append(spaced, bytes.Repeat([]byte(" "), width-column%width)...)
	}
	return spaced
}

func alike(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, alike)
}
