package manifest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tuna-autotuner/tuna/internal/manifest/fingerprint"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

const (
	pythonKeys = "python recorded cold writes timeout"
	cudaKeys   = "source compiler options layout cublas defines buffers setup prepare reference launches"

	defaultTimeoutSeconds = 10
)

// PythonSource is the file of a Python kernel, and what the manifest says of its inputs. Paths are
// absolute, or for a built-in kernel relative to the folder of built-in kernels.
type PythonSource struct {
	Main     string
	Path     []string          // folders to import from
	Files    map[string][]byte // Main, and all that it imports from Path
	Embedded bool              // the files are not on disk
	Recorded *Recorded         // set in place of those four, for a kernel from a capture

	Cold    []string      // keys of setup's dict; nil for every tensor
	Writes  []string      // likewise; nil for those that the default config writes
	Timeout time.Duration // for one config's run
}

// Changed returns a file that is no longer on disk as it was read, or "".
func (s *PythonSource) Changed() string {
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		now, err := input.ReadFile(name, maxSourceBytes)
		if err != nil || !bytes.Equal(now, s.Files[name]) && fingerprint.ReadPython(now).Code != fingerprint.ReadPython(s.Files[name]).Code {
			return name
		}
	}
	return ""
}

// PythonSetup is what all configs of a Python kernel's problem share.
type PythonSetup struct {
	Problem      rules.Values // with every attribute
	Tolerances   []float64    // as written: none, one for all outputs, or one for each
	Flops, Bytes float64      // of one call; 0 if unknown
	BytesIn      string       // the key in setup's dict of a number that replaces Bytes
}

// PythonSetup evaluates the manifest's formulas for a Python kernel.
func (in *Instance) PythonSetup() (PythonSetup, error) {
	k := in.Kernel
	p := &planner{kernel: k, scope: k.Rules.Scope(in.Problem, &in.GPU, in.Default)}
	setup := PythonSetup{Problem: rules.Values{}, Flops: p.number(k.flops, 0), Bytes: p.number(k.bytes, 0), BytesIn: k.bytesIn}
	for _, name := range k.Rules.Keys() {
		setup.Problem[name] = p.scope.Values[name]
	}
	if recorded := k.Recorded(); recorded != nil {
		setup.Problem["recorded in"] = recorded.Folder
	}
	if k.tolerance.absent() {
		return setup, p.err
	}
	for _, value := range asList(p.value(k.tolerance)) {
		tolerance, isNumber := expr.Float(value)
		if !isNumber || tolerance < 0 {
			p.fail(k.tolerance, "a tolerance is a number, and cannot be negative")
		}
		setup.Tolerances = append(setup.Tolerances, tolerance)
	}
	return setup, p.err
}

// noLaunches is the error of whatever needs a launch plan.
func (k *Kernel) noLaunches() error {
	return input.Errorf("%s is a Python kernel, which only Python can launch", k.Name)
}

// refuseKeys fails at the first of some keys that a manifest has.
func (l *loader) refuseKeys(doc document, keys, reason string) {
	for key := range strings.FieldsSeq(keys) {
		if !doc.values[key].Absent() {
			l.fail(doc.values[key], "%s %s", key, reason)
		}
	}
}

func (l *loader) readPythonManifest(doc document) {
	l.refuseKeys(doc, cudaKeys, "is for CUDA kernels, and has no meaning beside python")
	k := l.kernel
	file := doc.values["python"]
	k.Name = cmp.Or(l.text(doc.values["name"]), stem(l.text(file)))
	k.Layout = 1
	k.Python = &PythonSource{
		Main:     l.place(l.path(file)),
		Files:    map[string][]byte{},
		Embedded: l.embedded(),
		Cold:     l.inputNames(doc.values["cold"]),
		Writes:   l.inputNames(doc.values["writes"]),
		Timeout:  time.Duration(l.positive(doc.values["timeout"], defaultTimeoutSeconds)) * time.Second,
	}
	k.Python.Path = []string{filepath.Dir(k.Python.Main)}
	for _, folder := range doc.values["include"].Items() {
		k.Python.Path = append(k.Python.Path, l.place(l.path(folder)))
	}
	if err := l.gatherPython(k.Python.Main); err != nil {
		l.fail(file, "%w", err)
	}
	l.readNames(doc)
	if len(k.changeAnswer) > 0 {
		l.fail(file, "changes_answer, on %s, is for CUDA kernels", k.changeAnswer[0])
	}
	l.readRules(doc)
	k.tolerance = l.fixedFormula(doc.values["tolerance"])
	work := l.record(doc.values["work"], "flops bytes bytes_in")
	k.flops = l.formula(work["flops"])
	k.bytes = l.formula(work["bytes"])
	k.bytesIn = l.text(work["bytes_in"])
}

// embedded reports whether the kernel is built in. Any other has an absolute path for its origin.
func (l *loader) embedded() bool { return !filepath.IsAbs(l.kernel.Origin) }

// place returns a path that means the same in any working folder.
func (l *loader) place(path string) string {
	if l.embedded() {
		return path
	}
	whole, err := filepath.Abs(path)
	l.keep(err)
	return whole
}

// inputNames tells a list that is absent, which is nil, from one that is empty.
func (l *loader) inputNames(list yamlnode.Node) []string {
	if list.Absent() {
		return nil
	}
	names := []string{}
	for _, item := range list.Items() {
		names = append(names, l.text(item))
	}
	return names
}

// gatherPython reads a file, and those that it imports from the kernel's own folders.
func (l *loader) gatherPython(file string) error {
	source := l.kernel.Python
	if _, seen := source.Files[file]; seen {
		return nil
	}
	text, err := l.read(file, maxSourceBytes)
	if err != nil {
		return err
	}
	source.Files[file] = text
	for _, module := range fingerprint.ReadPython(text).Imports() {
		for _, candidate := range moduleFiles(module, file, source.Path) {
			_ = l.gatherPython(candidate) // most are not there, being installed packages or a module's members
		}
	}
	return nil
}

// moduleFiles lists the files that importing a dotted name may run. Leading dots make it relative to the importer.
func moduleFiles(module, importer string, path []string) (files []string) {
	name := strings.TrimLeft(module, ".")
	if dots := len(module) - len(name); dots > 0 {
		path = []string{filepath.Join(importer, strings.Repeat("../", dots))}
		files = append(files, filepath.Join(path[0], "__init__.py"))
	}
	for _, folder := range path {
		for part := range strings.SplitSeq(name, ".") {
			folder = filepath.Join(folder, part)
			files = append(files, folder+".py", filepath.Join(folder, "__init__.py"))
		}
	}
	return files
}

// hash covers the files' code, and what the manifest says of their inputs.
func (s *PythonSource) hash() string {
	sum := sha256.New()
	for _, file := range slices.Sorted(maps.Keys(s.Files)) {
		name, _ := filepath.Rel(filepath.Dir(s.Main), file) // both are absolute, or neither
		fmt.Fprintf(sum, "%q %q ", name, fingerprint.ReadPython(s.Files[file]).Code)
	}
	fmt.Fprintf(sum, "%q %#v %#v", filepath.Base(s.Main), s.Cold, s.Writes)
	return fmt.Sprintf("%x", sum.Sum(nil))
}
