package manifest

import (
	"path/filepath"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/manifest/fingerprint"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// readFunc returns a file's text, if that has at most limit bytes.
type readFunc func(path string, limit int64) ([]byte, error)

// loader reads one kernel. It keeps the first error and goes on with harmless values, so that the
// readers of each section need not check every field.
type loader struct {
	kernel   *Kernel
	read     readFunc
	folder   string                  // the manifest's
	includes []string                // more folders to search for headers
	sources  map[string]*plan.Source // by path
	names    []string                // all that expressions can refer to
	formulas []formula               // to be checked against names at the end
	fixed    []formula               // those that must be the same for every config
	err      error
}

// load reads the manifest or T1 file at path. The origin is what finds it again.
func load(path, origin string, read readFunc) (*Kernel, error) {
	k := &Kernel{
		Origin:   origin,
		formerly: rules.Values{},
		Rules:    &rules.Rules{Let: map[string]*expr.Expr{}},
		places:   map[*expr.Expr]yamlnode.Node{},
		code:     map[*plan.Source]fingerprint.Code{},
	}
	l := &loader{
		kernel:  k,
		read:    read,
		folder:  filepath.Dir(path),
		sources: map[string]*plan.Source{},
		names:   slices.Clone(rules.GPUNames),
	}
	root := l.parse(path, yamlnode.Node{})
	top, _ := root.Record()
	switch {
	case !top["shapes"].Absent():
		l.fail(root, "this is a shapes file; a kernel's manifest is needed here")
	case !top["ConfigurationSpace"].Absent():
		l.readT1(root)
	default:
		l.readManifest(root)
	}
	l.checkNames()
	if l.err != nil {
		return nil, l.err
	}
	k.Hash = k.hash(func(s *plan.Source) string { return k.code[s].Hash })
	k.textHash = k.hash(func(s *plan.Source) string { return s.Hash })
	return k, nil
}

// parse reads a YAML or JSON file. If another file names it, a failure to open it is reported there.
func (l *loader) parse(file string, namedAt yamlnode.Node) yamlnode.Node {
	text, err := l.read(file, yamlnode.MaxBytes)
	if err != nil && !namedAt.Absent() {
		l.fail(namedAt, "%w", err)
	}
	l.keep(err)
	root, err := yamlnode.Parse(file, text)
	l.keep(err)
	return root
}

// keep remembers err if it is the first.
func (l *loader) keep(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *loader) fail(at yamlnode.Node, format string, args ...any) {
	l.keep(at.Errorf(format, args...))
}
