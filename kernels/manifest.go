package kernels

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
	"github.com/tuna-autotuner/tuna/search"
)

const (
	manifestVersion = 1
	valueKeys       = "version extends name source options include layout tolerance work cublas"
	sectionKeys     = "dimensions attributes requires parameters let constraints prune defines buffers setup prepare reference launches"
)

// document is a manifest merged with those it extends. A value replaces the base's; a section's
// entries replace or join the base's, and a null entry removes one.
type document struct {
	values   map[string]yamlnode.Node
	sections map[string][]yamlnode.Field
}

func (l *loader) merge(root yamlnode.Node, depth int) document {
	own, _ := root.Record()
	if version := l.integer(own["version"], manifestVersion); version > manifestVersion {
		l.fail(own["version"], "this is a version %d manifest, and this tuna reads up to version %d", version, manifestVersion)
	}
	own = l.record(root, valueKeys+" "+sectionKeys)
	doc := document{map[string]yamlnode.Node{}, map[string][]yamlnode.Field{}}
	if base := own["extends"]; depth > 8 && !base.Absent() {
		l.fail(base, "manifests extend each other in a circle")
	} else if !base.Absent() {
		doc = l.merge(l.parse(l.beside(base), base), depth+1)
	}
	maps.Copy(doc.values, own)
	for _, section := range strings.Fields(sectionKeys) {
		for _, entry := range l.entries(own[section], section) {
			list := doc.sections[section]
			switch i := slices.IndexFunc(list, func(f yamlnode.Field) bool { return f.Name == entry.Name }); {
			case i < 0:
				list = append(list, entry)
			case entry.Value.Absent():
				list = slices.Delete(list, i, i+1)
			default:
				list[i] = entry
			}
			doc.sections[section] = list
		}
	}
	return doc
}

// entries reads a section. Rules and launches need no names, so they may be lists.
func (l *loader) entries(n yamlnode.Node, section string) []yamlnode.Field {
	isRules := slices.Contains([]string{"requires", "constraints", "prune"}, section)
	if !n.IsList() || !isRules && !slices.Contains([]string{"setup", "prepare", "reference", "launches"}, section) {
		fields, err := n.Fields()
		l.keep(err)
		return fields
	}
	var fields []yamlnode.Field
	for i, item := range n.Phrases() {
		name := strconv.Itoa(i + 1)
		if isRules {
			name = l.text(item)
		}
		fields = append(fields, yamlnode.Field{Name: name, Key: item, Value: item})
	}
	return fields
}

func (l *loader) manifest(root yamlnode.Node) {
	doc, k := l.merge(root, 0), l.k
	if doc.values["source"].Absent() || len(doc.sections["launches"]) == 0 {
		l.fail(root, "a manifest needs a source and at least one entry in launches")
		return
	}
	if k.Name = l.text(doc.values["name"]); k.Name == "" {
		k.Name = stem(l.text(doc.values["source"]))
	}
	k.Layout = l.integer(doc.values["layout"], 1)
	for _, folder := range doc.values["include"].Items() {
		l.includes = append(l.includes, l.beside(folder))
	}
	l.options(doc.values["options"])
	k.main = l.source(doc.values["source"])

	for _, f := range doc.sections["dimensions"] {
		l.dimension(f)
	}
	for _, f := range doc.sections["attributes"] {
		l.attribute(f)
	}
	var templated []string
	for _, f := range doc.sections["launches"] {
		launch, _ := f.Value.Record()
		for _, n := range launch["template"].Phrases() {
			templated = append(templated, l.text(n))
		}
	}
	for _, f := range doc.sections["parameters"] {
		l.parameter(f, templated)
	}
	for _, f := range doc.sections["let"] {
		l.declare(f.Name, f.Key)
		k.Rules.Let[f.Name] = l.required(f).Expr
	}
	for _, f := range doc.sections["defines"] {
		l.define(f.Name, l.required(f), f.Key)
	}
	first := len(l.formulas)
	k.Rules.Requires = l.conditions(doc.sections["requires"])
	l.fixed = append(l.fixed, l.formulas[first:]...)
	k.Rules.Constraints, k.prune = l.conditions(doc.sections["constraints"]), l.conditions(doc.sections["prune"])
	l.calls(doc, root)
}

func stem(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }

// options reads compiler options. Headers are hashed and handed to the compiler from memory, so
// -I becomes an include folder.
func (l *loader) options(list yamlnode.Node) {
	for _, option := range list.Items() {
		text := strings.Replace(l.text(option), "--include-path=", "-I", 1)
		if folder, ok := strings.CutPrefix(text, "-I"); !ok && strings.Contains(text, " -") {
			l.fail(option, "give options as a list, such as [-std=c++17, --use_fast_math]")
		} else if !ok {
			l.k.options = append(l.k.options, l.text(option))
		} else if folder = strings.TrimSpace(folder); filepath.IsAbs(folder) {
			l.includes = append(l.includes, folder)
		} else {
			l.includes = append(l.includes, filepath.Join(filepath.Dir(option.File), folder))
		}
	}
}

func (l *loader) required(f yamlnode.Field) formula {
	if f.Value.Absent() {
		l.fail(f.Key, "%s has no value", f.Name)
	}
	return l.formula(f.Value)
}

func (l *loader) conditions(fields []yamlnode.Field) []rules.Rule {
	var list []rules.Rule
	for _, f := range fields {
		list = append(list, l.condition(f.Name, l.required(f)))
	}
	return list
}

func (l *loader) condition(name string, test formula) rules.Rule {
	if test.at.IsList() {
		l.fail(test.at, "a rule is one condition, not a list")
	}
	l.k.places[test.Expr] = test.at
	return rules.Rule{Name: name, Test: test.Expr}
}

// spelt reads an entry that is a mapping, or is short for the mapping's key `short`.
func (l *loader) spelt(f yamlnode.Field, short, keys string) map[string]yamlnode.Node {
	l.declare(f.Name, f.Key)
	if f.Value.IsMap() {
		return l.record(f.Value, keys)
	}
	return map[string]yamlnode.Node{short: f.Value}
}

func (l *loader) problemKey(f yamlnode.Field) {
	if slices.Contains([]string{"name", "kernel", "count"}, f.Name) {
		l.fail(f.Key, "%s means something else in a shapes file; choose another name", f.Name)
	}
}

func (l *loader) dimension(f yamlnode.Field) {
	l.problemKey(f)
	r := l.spelt(f, "default", "default max multiple_of")
	d := rules.Dimension{Name: f.Name, Max: l.integer(r["max"], 1<<31-1), MultipleOf: l.integer(r["multiple_of"], 1), Default: l.integer(r["default"], 0)}
	if _, err := d.Check(d.Default); err != nil && d.Default != 0 {
		l.fail(r["default"], "%w", err)
	}
	l.k.Rules.Dimensions = append(l.k.Rules.Dimensions, d)
}

func (l *loader) attribute(f yamlnode.Field) {
	l.problemKey(f)
	r := l.spelt(f, "values", "values default length shown normalize")
	a := rules.Attribute{Name: f.Name, Length: int(l.integer(r["length"], 0)), Shown: l.flag(r["shown"]), Normalize: l.fixedFormula(r["normalize"]).Expr}
	if a.Length == 0 && r["values"].Absent() {
		l.fail(f.Key, "%s needs values, or a length", f.Name)
	} else if a.Length == 0 {
		a.Values = l.values(r["values"])
	}
	if !r["default"].Absent() {
		if a.Default = rules.Match(a.Values, rules.Scalar(l.text(r["default"]))); a.Default < 0 {
			l.fail(r["default"], "the default is not one of the values")
		}
	}
	l.k.Rules.Attributes = append(l.k.Rules.Attributes, a)
}

// parameter reads a tunable parameter. One that is a template's argument is not a macro as well,
// unless it says so: the macro would rewrite the template's own parameter of that name.
func (l *loader) parameter(f yamlnode.Field, templated []string) {
	r := l.spelt(f, "values", "values* default when macro")
	if r["values"].Absent() {
		l.fail(f.Key, "%s has no values", f.Name)
		return
	}
	p := rules.Parameter{Name: f.Name, Values: l.values(r["values"]), When: l.formula(r["when"]).Expr}
	if p.Default = l.word(r["default"], p.Values).Expr; p.Default == nil {
		p.Default = expr.Const(p.Values[0])
	} else if v, constant := p.Default.Value(); constant && expr.Index(p.Values, v) < 0 {
		l.fail(r["default"], "the default is not one of the values")
	}
	macro := l.text(r["macro"])
	switch flag := rules.Match([]any{false, true}, rules.Scalar(macro)); {
	case flag == 0, macro == "" && slices.Contains(templated, f.Name):
		macro = ""
	case flag == 1, macro == "":
		macro = f.Name
	}
	l.addParameter(p, macro, f.Key)
}

func (l *loader) addParameter(p rules.Parameter, macro string, at yamlnode.Node) {
	if len(p.Values) > search.MaxValues || len(l.k.Rules.Parameters) == search.MaxParams {
		l.fail(at, "a kernel can have %d parameters of %d values each", search.MaxParams, search.MaxValues)
	}
	l.k.Rules.Parameters = append(l.k.Rules.Parameters, p)
	if macro != "" {
		l.define(macro, formula{expr.Name(p.Name), at}, at)
	}
}

var macroName = regexp.MustCompile(`^[\pL_][\pL\pN\pM_]*$`)

func (l *loader) define(macro string, value formula, at yamlnode.Node) {
	if !macroName.MatchString(macro) {
		l.fail(at, "%q cannot be a macro: use letters, digits and underscores", macro)
	} else if slices.ContainsFunc(l.k.defines, func(d define) bool { return d.macro == macro }) {
		l.fail(at, "the macro %s is defined twice", macro)
	}
	l.k.defines = append(l.k.defines, define{macro, value})
}
