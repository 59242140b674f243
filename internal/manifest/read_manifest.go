package manifest

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// readManifest reads a manifest in tuna's own format.
func (l *loader) readManifest(root yamlnode.Node) {
	doc := l.document(root, 0)
	if !doc.values["recorded"].Absent() {
		l.readRecordedManifest(doc)
		return
	}
	if !doc.values["python"].Absent() {
		l.readPythonManifest(doc)
		return
	}
	l.refuseKeys(doc, pythonKeys, "is for Python kernels, which name their file under python")
	source := doc.values["source"]
	if source.Absent() || len(doc.sections["launches"]) == 0 {
		l.fail(root, "a manifest needs a source and at least one entry in launches")
		return
	}
	l.kernel.Name = cmp.Or(l.text(doc.values["name"]), stem(l.text(source)))
	l.kernel.Layout = l.positive(doc.values["layout"], 1)
	l.readSource(doc)
	l.readNames(doc)
	l.readDefines(doc)
	l.readRules(doc)
	l.readBuffers(doc)
	l.readLaunches(doc)
	l.checkAnswers(doc)
	l.kernel.tolerance = l.fixedFormula(doc.values["tolerance"])
	l.kernel.independentRows = l.flag(doc.values["independent_rows"])
	l.readWork(doc.values["work"])
	l.readCublas(doc.values["cublas"])
}

func stem(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }

// readSource reads the main source, after the include folders in which its headers are found.
func (l *loader) readSource(doc document) {
	for _, folder := range doc.values["include"].Items() {
		l.includes = append(l.includes, l.path(folder))
	}
	l.kernel.nvcc = l.choice(doc.values["compiler"], "compiler", "nvrtc", "nvcc") == "nvcc"
	l.readOptions(doc.values["options"])
	l.kernel.main = l.source(doc.values["source"])
}

func (l *loader) readOptions(list yamlnode.Node) {
	for _, n := range list.Items() {
		l.addOption(l.text(n), n)
	}
}

// addOption takes a compiler option. Headers are hashed and handed to the compiler from memory, so
// -I becomes an include folder.
func (l *loader) addOption(option string, at yamlnode.Node) {
	folder, isInclude := strings.CutPrefix(strings.Replace(option, "--include-path=", "-I", 1), "-I")
	switch {
	case isInclude:
		l.includes = append(l.includes, beside(at, strings.TrimSpace(folder)))
	case strings.Contains(option, " -"):
		l.fail(at, "give options as a list, such as [-std=c++17, --use_fast_math]")
	default:
		l.kernel.options = append(l.kernel.options, option)
	}
}

func (l *loader) readDefines(doc document) {
	for _, f := range doc.sections["defines"] {
		l.addDefine(f.Name, l.requiredFormula(f), f.Key)
	}
}

var macroName = regexp.MustCompile(`^[\pL_][\pL\pN\pM_]*$`)

func (l *loader) addDefine(macro string, value formula, at yamlnode.Node) {
	if !macroName.MatchString(macro) {
		l.fail(at, "%q cannot be a macro: use letters, digits and underscores", macro)
	}
	if slices.ContainsFunc(l.kernel.defines, func(d define) bool { return d.macro == macro }) {
		l.fail(at, "the macro %s is defined twice", macro)
	}
	l.kernel.defines = append(l.kernel.defines, define{macro: macro, value: value})
}

// readWork reads what a call computes and moves, from which reports work out its rates.
func (l *loader) readWork(n yamlnode.Node) {
	work := l.record(n, "flops bytes bytes_in")
	l.kernel.flops = l.formula(work["flops"])
	l.kernel.bytes = l.formula(work["bytes"])
	l.kernel.bytesIn = l.bufferName(work["bytes_in"])
}

// readCublas reads the dense product that the kernel is compared with.
func (l *loader) readCublas(n yamlnode.Node) {
	if n.Absent() {
		return
	}
	l.kernel.cublas = map[string]formula{}
	for key, value := range l.record(n, "type* m* n* k* transpose_a transpose_b") {
		l.kernel.cublas[key] = l.wordOrFormula(value, []any{"f16", "bf16", "f32"})
	}
}
