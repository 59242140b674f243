// Package kernels reads manifests, and turns a problem and a config into a launch plan. The
// built-in kernels are manifests like any user's.
package kernels

import (
	"embed"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

//go:embed gemm moe mlp starter
var embedded embed.FS

const manifestName = "kernel.yaml"

// Builtins lists the kernels that tuna ships.
func Builtins() []string { return []string{"gemm", "moe", "mlp"} }

// Kernel is a manifest with its sources.
type Kernel struct {
	Name   string
	Origin string // what Load takes to find it again
	Hash   string // of all that decides what a config does; not of the space
	Layout int64  // the version of the packed buffers' layout
	Rules  *rules.Rules

	main     *plan.Source
	unusable error // why a kernel whose space is sound cannot be run
	options  []string
	defines  []define
	prune    []rules.Rule
	places   map[*expr.Expr]yamlnode.Node     // where each rule's test is written
	words    map[*plan.Source]map[string]bool // the identifiers in each source
	buffers  []buffer

	draw, prepare, reference, launches []launch

	tolerance, flops, bytes formula
	bytesIn                 string
	cublas                  map[string]formula
}

// formula is an expression that knows where it was written. The zero formula is absent.
type formula struct {
	*expr.Expr
	at yamlnode.Node
}

type define struct {
	macro string
	value formula
}

type buffer struct {
	name, expect       string
	role               plan.Role
	when, kind, shape  formula
	fill               plan.Fill
	span, values, file formula
	raw                bool // the file has no .npy header
	cold               bool
}

type launch struct {
	name, entry, suffix                string
	source                             *plan.Source
	when, grid, block, cluster, shared formula
	template                           []formula
	args                               []argument
	constants                          map[string]string
}

// argument is a scalar of some type, a tensor map of a buffer, or the buffer that value names.
type argument struct {
	value               formula
	scalar, mapped      plan.Type
	shape, box, swizzle formula
}

// Load reads a built-in kernel by name, or a manifest or T1 file by path.
func Load(ref string) (*Kernel, error) {
	l := &loader{k: &Kernel{Origin: ref, Rules: &rules.Rules{Let: map[string]*expr.Expr{}}}, sources: map[string]*plan.Source{}}
	l.k.places, l.k.words = map[*expr.Expr]yamlnode.Node{}, map[*plan.Source]map[string]bool{}
	if i := slices.IndexFunc(Builtins(), func(name string) bool { return strings.EqualFold(name, ref) }); i >= 0 {
		l.k.Origin, l.read = Builtins()[i], func(name string, _ int64) ([]byte, error) { return embedded.ReadFile(name) }
		return l.load(path.Join(l.k.Origin, manifestName))
	}
	info, err := os.Stat(ref)
	if err != nil {
		return nil, input.Errorf("kernel %q is neither a file nor built in; %s", ref, input.Hint(filepath.Base(ref), Builtins()))
	} else if info.IsDir() {
		ref = filepath.Join(ref, manifestName)
	}
	if l.k.Origin, err = filepath.Abs(ref); err != nil {
		return nil, err
	}
	l.read = input.ReadFile
	return l.load(ref)
}

// IsManifest reports whether a parsed file describes a kernel and not shapes.
func IsManifest(root yamlnode.Node) bool {
	top, _ := root.Record()
	return top["shapes"].Absent() && (!top["launches"].Absent() || !top["source"].Absent() || !top["extends"].Absent() || !top["ConfigurationSpace"].Absent())
}

// Runnable returns nil, or why the kernel's space can be counted but not tuned.
func (k *Kernel) Runnable() error { return k.unusable }

// Prunes reports whether the search may skip some legal configs.
func (k *Kernel) Prunes() bool { return len(k.prune) > 0 }
