// Package cheader writes a param map as a C and C++ header. The kernels' rules become a table of
// nodes, which a small evaluator in the header walks.
package cheader

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

//go:embed header.h.tmpl
var headerText string

var headerTemplate = template.Must(template.New("").Funcs(template.FuncMap{"text": cString, "number": cNumber}).Parse(headerText))

// header is the data of the template: a map in which each rule has become a node.
type header struct {
	program
	Families      []family
	Entries       []entry
	Settings      []setting
	MaxDimensions int
	MaxParameters int
}

// family is the entries that share a kernel and attributes: Count of them, from First.
type family struct {
	Kernel       string
	Attributes   string
	Dimensions   int
	Supported    int // the node that says if the kernel takes the sizes on the card
	First, Count int
	Default      choice
}

type entry struct {
	*parammap.Entry
	Sizes  []int64
	Choice choice
}

// choice is a config: Count settings, from First.
type choice struct {
	Legal        int // the node that says if it is legal
	First, Count int
	Cost         int // a node, which is 0 for a kernel with no cost
}

// setting is one parameter of a config. It is a node, since a default may depend on the sizes.
type setting struct {
	Name string
	Node int
}

// Write writes the header, whose lookup answers as Map.Find does.
func Write(w io.Writer, m *parammap.Map) error {
	// C has no empty arrays, so each has room for at least one.
	h := &header{program: program{index: map[node]int{}}, MaxDimensions: 1, MaxParameters: 1}
	for _, entries := range groupByFamily(m) {
		h.addFamily(m, entries)
		if h.err != nil {
			return input.Errorf("the rules of %s cannot go into a header: %w", entries[0].Kernel, h.err)
		}
	}
	return headerTemplate.Execute(w, h)
}

func groupByFamily(m *parammap.Map) [][]*parammap.Entry {
	type familyKey struct{ kernel, attributes string }
	var groups [][]*parammap.Entry
	places := map[familyKey]int{}
	for i := range m.Entries {
		e := &m.Entries[i]
		key := familyKey{kernel: e.Kernel, attributes: rulesOf(m, e).Attributed(e.Problem).String()}
		if _, seen := places[key]; !seen {
			places[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], e)
	}
	return groups
}

// rulesOf gives a kernel without rules ones under which an entry serves only its own problem.
func rulesOf(m *parammap.Map, e *parammap.Entry) *rules.Rules {
	if r := m.Kernels[e.Kernel].Rules; r != nil {
		return r
	}
	r := &rules.Rules{}
	for _, name := range slices.Sorted(maps.Keys(e.Config)) {
		r.Parameters = append(r.Parameters, rules.Parameter{Name: name})
	}
	return r
}

func (h *header) addFamily(m *parammap.Map, entries []*parammap.Entry) {
	r := rulesOf(m, entries[0])
	attributes := r.Attributed(entries[0].Problem)
	f := family{
		Kernel:     entries[0].Kernel,
		Attributes: attributes.String(),
		Dimensions: len(r.Dimensions),
		First:      len(h.Entries),
		Count:      len(entries),
	}
	h.MaxDimensions = max(h.MaxDimensions, f.Dimensions)

	h.names = map[string]int{}
	for _, name := range rules.GPUNames {
		h.names[name] = h.add(node{Op: strings.ToUpper(name)})
	}
	tests := h.declareSizes(r.Dimensions)
	tests = append(tests, h.allHold(r.Scope(attributes, nil, nil), r.Requires))
	f.Supported = h.reduce("and", 1, tests)

	for _, e := range entries {
		config := h.addChoice(rulesOf(m, e), attributes, e.Config)
		h.Entries = append(h.Entries, entry{Entry: e, Sizes: sizesOf(r, e), Choice: config})
	}
	f.Default.Legal = h.number(0) // a kernel without rules has no default
	if m.Kernels[f.Kernel].Rules != nil {
		f.Default = h.addChoice(r, attributes, nil)
	}
	h.Families = append(h.Families, f)
}

// declareSizes gives each dimension's name a node, and returns the tests that the sizes must pass.
func (h *header) declareSizes(dimensions []rules.Dimension) []int {
	var tests []int
	for i, d := range dimensions {
		size := h.add(node{Op: "SIZE", A: i})
		h.names[d.Name] = size
		positive := h.apply("<=", h.number(1), size)
		withinLimit := h.apply("<=", size, h.number(float64(d.Max)))
		multiple := h.not(h.apply("%", size, h.number(float64(d.MultipleOf))))
		tests = append(tests, positive, withinLimit, multiple)
	}
	return tests
}

func sizesOf(r *rules.Rules, e *parammap.Entry) []int64 {
	sizes := make([]int64, max(len(r.Dimensions), 1))
	for i, d := range r.Dimensions {
		sizes[i], _ = expr.Whole(e.Problem[d.Name])
	}
	return sizes
}

// addChoice is Rules.Legal, with the sizes and the card left open.
func (h *header) addChoice(r *rules.Rules, attributes, partial rules.Values) choice {
	c := choice{First: len(h.Settings), Count: len(r.Parameters)}
	completing := r.Completing(attributes, nil, partial)
	constants := rules.Values{}
	for _, p := range r.Parameters {
		value := completing.Fold(expr.Name(p.Name))
		if v, isConstant := value.Value(); isConstant {
			constants[p.Name] = v
			if _, isList := v.([]any); isList {
				value = expr.Const(rules.Spell(v)) // a tuna_value is a number or text
			}
		}
		h.names[p.Name] = h.compile(value)
		h.Settings = append(h.Settings, setting{Name: p.Name, Node: h.names[p.Name]})
	}
	h.MaxParameters = max(h.MaxParameters, c.Count)
	c.Legal = h.allHold(r.Scope(attributes, nil, constants), r.Conditions())
	c.Cost = h.compile(r.Scope(attributes, nil, constants).Fold(cmp.Or(r.Cost, expr.Const(int64(0)))))
	return c
}

// allHold returns the node that tests the rules, less those that hold whatever the sizes and the card.
func (h *header) allHold(scope *expr.Scope, list []rules.Rule) int {
	var tests []int
	for _, rule := range list {
		test := scope.Fold(rule.Test)
		if v, isConstant := test.Value(); !isConstant || !expr.Truth(v) {
			tests = append(tests, h.compile(test))
		}
	}
	return h.reduce("and", 1, tests)
}

// cString spells text as a literal that means the same under any source encoding, and with trigraphs.
func cString(text string) string {
	var literal strings.Builder
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\' || b == '?':
			literal.Write([]byte{'\\', b})
		case b < ' ' || b > '~':
			fmt.Fprintf(&literal, `\%03o`, b)
		default:
			literal.WriteByte(b)
		}
	}
	return `"` + literal.String() + `"`
}

func cNumber(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

// entryLine is the first line of one of tuna_entries, as the template writes it.
var entryLine = regexp.MustCompile(strings.ReplaceAll(`(?m)^  \{ \{(TEXT), \d+, (\d+), \d+\}, (TEXT), TEXT, (TEXT),`, "TEXT", `"(?:[^"\\]|\\.)*"`))

// Winners names the entries of a header, as Winner does.
func Winners(header []byte) []string {
	var names []string
	for _, match := range entryLine.FindAllStringSubmatch(string(header), -1) {
		names = append(names, strings.Join(match[1:], " "))
	}
	return names
}

// Winner names a problem as a header spells it.
func Winner(key parammap.Key) string {
	return fmt.Sprintf("%s %d %s %s", cString(key.GPU), key.SMs, cString(key.Kernel), cString(key.Problem))
}
