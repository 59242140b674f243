package manifest

import (
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
	"github.com/tuna-autotuner/tuna/search"
)

// readNames reads all that expressions can refer to: the problem's keys, the parameters and `let`.
func (l *loader) readNames(doc document) {
	for _, f := range doc.sections["dimensions"] {
		l.readDimension(f)
	}
	for _, f := range doc.sections["attributes"] {
		l.readAttribute(f)
	}
	templateArguments := l.templateArguments(doc)
	for _, f := range doc.sections["parameters"] {
		l.readParameter(f, slices.Contains(templateArguments, f.Name))
	}
	for _, f := range doc.sections["let"] {
		l.declare(f.Name, f.Key)
		l.kernel.Rules.Let[f.Name] = l.requiredFormula(f).Expr
	}
}

// readRules reads which problems the kernel takes, which configs are legal, and which are worth trying.
func (l *loader) readRules(doc document) {
	k := l.kernel
	for _, f := range doc.sections["requires"] {
		test := l.requiredFormula(f)
		l.fixed = append(l.fixed, test)
		k.Rules.Requires = append(k.Rules.Requires, l.rule(f.Name, test))
	}
	for _, f := range doc.sections["constraints"] {
		k.Rules.Constraints = append(k.Rules.Constraints, l.rule(f.Name, l.requiredFormula(f)))
	}
	k.Rules.Cost = l.formula(doc.values["cost"]).Expr
	for _, f := range doc.sections["prune"] {
		k.prune = append(k.prune, l.rule(f.Name, l.requiredFormula(f)))
	}
}

func (l *loader) rule(name string, test formula) rules.Rule {
	if test.at.IsList() {
		l.fail(test.at, "a rule is one condition, not a list")
	}
	l.kernel.places[test.Expr] = test.at
	return rules.Rule{Name: name, Test: test.Expr}
}

// declaration declares an entry's name and reads its mapping. Any other value is short for a mapping
// with only shortKey, as `n: 64` is for `n: {default: 64}`.
func (l *loader) declaration(f yamlnode.Field, shortKey, keys string) record {
	l.declare(f.Name, f.Key)
	if f.Value.IsMap() {
		return l.record(f.Value, keys)
	}
	return record{shortKey: f.Value}
}

// checkProblemKey refuses a dimension or attribute that a shapes file could not set.
func (l *loader) checkProblemKey(f yamlnode.Field) {
	if slices.Contains([]string{"name", "kernel", "count"}, f.Name) {
		l.fail(f.Key, "%s means something else in a shapes file; choose another name", f.Name)
	}
}

func (l *loader) readDimension(f yamlnode.Field) {
	l.checkProblemKey(f)
	fields := l.declaration(f, "default", "default max multiple_of")
	d := rules.Dimension{
		Name:       f.Name,
		Max:        l.positive(fields["max"], math.MaxInt32), // kernels mostly take sizes as int
		MultipleOf: l.positive(fields["multiple_of"], 1),
		Default:    l.positive(fields["default"], 0),
	}
	if d.Default != 0 {
		if _, err := d.Check(d.Default); err != nil {
			l.fail(fields["default"], "%w", err)
		}
	}
	l.kernel.Rules.Dimensions = append(l.kernel.Rules.Dimensions, d)
}

func (l *loader) readAttribute(f yamlnode.Field) {
	l.checkProblemKey(f)
	fields := l.declaration(f, "values", "values default length shown normalize")
	a := rules.Attribute{
		Name:      f.Name,
		Length:    int(l.positive(fields["length"], 0)),
		Shown:     l.flag(fields["shown"]),
		Normalize: l.fixedFormula(fields["normalize"]).Expr,
	}
	if a.Length == 0 {
		if fields["values"].Absent() {
			l.fail(f.Key, "%s needs values, or a length", f.Name)
		}
		a.Values = l.values(fields["values"])
	}
	if n := fields["default"]; !n.Absent() {
		a.Default = rules.Match(a.Values, rules.Scalar(l.text(n)))
		if a.Default < 0 {
			l.fail(n, "the default is not one of the values")
		}
	}
	l.kernel.Rules.Attributes = append(l.kernel.Rules.Attributes, a)
}

// templateArguments lists what the timed launches give their templates, as it is written.
func (l *loader) templateArguments(doc document) []string {
	var texts []string
	for _, f := range doc.sections["launches"] {
		fields, _ := f.Value.Record() // its mistakes are reported when the launch is read
		for _, n := range fields["template"].Phrases() {
			texts = append(texts, l.text(n))
		}
	}
	return texts
}

func (l *loader) readParameter(f yamlnode.Field, inTemplate bool) {
	fields := l.declaration(f, "values", "values* default when macro changes_answer formerly")
	if fields["values"].Absent() {
		l.fail(f.Key, "%s has no values", f.Name)
		return
	}
	p := rules.Parameter{
		Name:   f.Name,
		Values: l.values(fields["values"]),
		When:   l.formula(fields["when"]).Expr,
	}
	p.Default = l.parameterDefault(fields["default"], p.Values)
	l.addParameter(p, macroOf(f.Name, l.text(fields["macro"]), inTemplate), f.Key)
	l.readChangesAnswer(f.Name, fields["changes_answer"])
	l.readFormerly(p, fields["formerly"])
}

// parameterDefault reads one of the values, or an expression. Without either it is the first value.
func (l *loader) parameterDefault(n yamlnode.Node, values []any) *expr.Expr {
	if n.Absent() {
		return expr.Const(values[0])
	}
	f := l.wordOrFormula(n, values)
	if v, isConstant := f.Value(); isConstant && expr.Index(values, v) < 0 {
		l.fail(n, "the default is not one of the values")
	}
	return f.Expr
}

// macroOf returns the macro that a parameter defines, or "" for none. What is written under `macro`
// is a name or a boolean. A template's argument is no macro unless it says so: the macro would
// rewrite the template's own parameter of that name.
func macroOf(parameter, written string, inTemplate bool) string {
	wanted, isBoolean := rules.Boolean(written)
	if written == "" {
		wanted = !inTemplate
	} else if !isBoolean {
		return written
	}
	if wanted {
		return parameter
	}
	return ""
}

func (l *loader) addParameter(p rules.Parameter, macro string, at yamlnode.Node) {
	r := l.kernel.Rules
	if len(p.Values) > search.MaxValues || len(r.Parameters) == search.MaxParams {
		l.fail(at, "a kernel can have %d parameters of %d values each", search.MaxParams, search.MaxValues)
	}
	r.Parameters = append(r.Parameters, p)
	if macro != "" {
		l.addDefine(macro, formula{Expr: expr.Name(p.Name), at: at}, at)
	}
}
