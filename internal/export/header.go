package export

import (
	_ "embed"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

//go:embed header.h.tmpl
var headerText string

var headerTemplate = template.Must(template.New("").Funcs(template.FuncMap{"text": cString, "number": cNumber}).Parse(headerText))

// header is the data of the template: a map in which each rule has become a node.
type header struct {
	program
	Families                     []family
	Entries                      []headerEntry
	Settings                     []setting
	MaxDimensions, MaxParameters int
}

// family is the entries that share a kernel and attributes.
type family struct {
	Kernel, Attributes                  string
	Dimensions, Supported, First, Count int
	Default                             choice
}

type headerEntry struct {
	*parammap.Entry
	Sizes  []int64
	Choice choice
}

// choice is a config, as Count settings from First, and the node that says if it is legal.
type choice struct{ Legal, First, Count int }

type setting struct {
	Name string
	Node int
}

// Header writes the map as a C and C++ header, with a lookup that answers as Map.Find does.
func Header(w io.Writer, m *parammap.Map) error {
	h := &header{program: program{index: map[node]int{}}, MaxDimensions: 1, MaxParameters: 1}
	var order []family
	members := map[family][]*parammap.Entry{}
	for i := range m.Entries {
		e := &m.Entries[i]
		f := family{Kernel: e.Kernel, Attributes: rulesOf(m, e).Attributed(e.Problem).String()}
		if members[f] == nil {
			order = append(order, f)
		}
		members[f] = append(members[f], e)
	}
	for _, f := range order {
		if h.addFamily(m, f, members[f]); h.err != nil {
			return input.Errorf("the rules of %s cannot go into a header: %w", f.Kernel, h.err)
		}
	}
	return headerTemplate.Execute(w, h)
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

func (h *header) addFamily(m *parammap.Map, f family, entries []*parammap.Entry) {
	r := rulesOf(m, entries[0])
	attributes := r.Attributed(entries[0].Problem)
	h.names = map[string]int{}
	for _, name := range rules.GPUNames {
		h.names[name] = h.add(node{Op: strings.ToUpper(name)})
	}
	var supported []int
	for i, d := range r.Dimensions {
		size := h.add(node{Op: "SIZE", A: i})
		h.names[d.Name] = size
		supported = append(supported, h.apply("<=", h.number(1), size), h.apply("<=", size, h.number(float64(d.Max))),
			h.not(h.apply("%", size, h.number(float64(d.MultipleOf)))))
	}
	f.Supported = h.reduce("and", 1, append(supported, h.all(r.Scope(attributes, nil, nil), r.Requires)))
	f.Dimensions, f.First, f.Count = len(r.Dimensions), len(h.Entries), len(entries)
	h.MaxDimensions = max(h.MaxDimensions, f.Dimensions)
	for _, e := range entries {
		sizes := make([]int64, max(f.Dimensions, 1))
		for i, d := range r.Dimensions {
			sizes[i], _ = expr.Whole(e.Problem[d.Name])
		}
		h.Entries = append(h.Entries, headerEntry{e, sizes, h.choice(rulesOf(m, e), attributes, e.Config)})
	}
	if f.Default.Legal = h.number(0); m.Kernels[f.Kernel].Rules != nil {
		f.Default = h.choice(r, attributes, nil)
	}
	h.Families = append(h.Families, f)
}

// choice is Rules.Complete and then Rules.Check, with the sizes and the card left open.
func (h *header) choice(r *rules.Rules, attributes, partial rules.Values) choice {
	completing := r.Completing(attributes, nil, partial)
	c, constants := choice{First: len(h.Settings), Count: len(r.Parameters)}, rules.Values{}
	for _, p := range r.Parameters {
		value := completing.Fold(expr.Name(p.Name))
		if v, ok := value.Value(); ok {
			constants[p.Name] = v
			if _, isList := v.([]any); isList {
				value = expr.Const(rules.Spell(v))
			}
		}
		h.names[p.Name] = h.compile(value)
		h.Settings = append(h.Settings, setting{p.Name, h.names[p.Name]})
	}
	h.MaxParameters = max(h.MaxParameters, c.Count)
	c.Legal = h.all(r.Scope(attributes, nil, constants), r.Constraints)
	return c
}

func (h *header) all(scope *expr.Scope, list []rules.Rule) int {
	var tests []int
	for _, rule := range list {
		test := scope.Fold(rule.Test)
		if v, ok := test.Value(); !ok || !expr.Truth(v) {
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
