package yamlnode

import (
	"strings"

	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// maxJSONValues is more than a file of MaxBytes can hold, and takes about 100 MB.
const maxJSONValues = 600_000

// parseJSON reads valid JSON, which has escapes and tabs that YAML does not take.
func parseJSON(file, text string) (Node, error) {
	root := gjson.Parse(text)
	if root.Type == gjson.Null {
		return Node{}, input.Errorf("%s:1: the file is empty", file)
	}
	if budget := maxJSONValues; !jsonWithinLimits(root, &budget, 0) {
		return Node{}, input.Errorf("%s:1: the file nests too deeply, or has more than %d values", file, maxJSONValues)
	}
	found := Node{File: file, y: (&jsonReader{text: text, line: 1, column: 1}).node(root)}
	return found, found.checkEncoding()
}

// jsonWithinLimits counts before any node is made, so that a huge file is refused in little memory.
func jsonWithinLimits(value gjson.Result, budget *int, depth int) bool {
	*budget--
	within := *budget >= 0 && depth <= maxDepth
	if within && value.Type == gjson.JSON {
		value.ForEach(func(key, item gjson.Result) bool {
			if key.Type == gjson.String {
				*budget--
			}
			within = jsonWithinLimits(item, budget, depth+1)
			return within
		})
	}
	return within
}

// jsonReader makes nodes in the order of the text, and so counts its lines only once.
type jsonReader struct {
	text         string
	at           int
	line, column int
}

func (r *jsonReader) moveTo(offset int) {
	for _, c := range r.text[r.at:offset] {
		r.column++
		if c == '\n' {
			r.line++
			r.column = 1
		}
	}
	r.at = offset
}

func (r *jsonReader) node(value gjson.Result) *yaml.Node {
	r.moveTo(value.Index)
	y := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Column: r.column}
	switch value.Type {
	case gjson.String:
		y.Value, y.Style, y.Tag = value.Str, yaml.DoubleQuotedStyle, "!!str"
	case gjson.Null:
		y.Tag = "!!null"
	case gjson.JSON:
		r.addContent(y, value)
	default:
		y.Value = strings.TrimSpace(value.Raw)
	}
	return y
}

func (r *jsonReader) addContent(y *yaml.Node, value gjson.Result) {
	y.Kind = yaml.SequenceNode
	if value.IsObject() {
		y.Kind = yaml.MappingNode
	}
	value.ForEach(func(key, item gjson.Result) bool {
		if y.Kind == yaml.MappingNode {
			y.Content = append(y.Content, r.node(key))
		}
		y.Content = append(y.Content, r.node(item))
		return true
	})
}
