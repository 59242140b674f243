// Package manifest reads manifests and T1 files, and turns a problem and a config into a launch plan.
//
// A loader (read_*.go) makes a Kernel, whose sizes are still formulas. Binding a problem and a
// card gives an Instance. A planner (plan*.go) then evaluates the formulas for one config, and
// symbolic.go does so with the sizes left open, for bundles.
package manifest

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/manifest/fingerprint"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

const manifestName = "kernel.yaml"

// Kernel is a manifest with its sources.
type Kernel struct {
	Name   string
	Origin string // what Load takes to find it again
	Hash   string // of all that decides what a config does; not of the space, nor of comments or layout
	Layout int64  // the version of the packed buffers' layout
	Rules  *rules.Rules
	Python *PythonSource // nil for a CUDA kernel

	unusable error                        // why a kernel whose space is sound cannot be run
	prune    []rules.Rule                 // of the legal configs that are worth trying
	places   map[*expr.Expr]yamlnode.Node // where each rule's test is written
	formerly rules.Values                 // of the parameters that stored configs may lack

	// What is compiled.
	main     *plan.Source // of launches that name no other
	nvcc     bool         // compile with nvcc, and not NVRTC
	options  []string
	defines  []define
	code     map[*plan.Source]fingerprint.Code
	textHash string // as Hash, but of the sources' exact text

	// What runs.
	buffers   []buffer
	draw      []launch // finish the test data; the manifest's `setup`
	prepare   []launch // pack the weights
	reference []launch // compute the right answer
	launches  []launch // the timed call

	// How a call is judged.
	changeAnswer    []string // parameters that the reference follows
	independentRows bool     // each index of the first dimension has inputs and outputs of its own, in order
	tolerance       formula
	flops, bytes    formula
	bytesIn         string // a buffer in which draw leaves the bytes, if the data decides them
	cublas          map[string]formula
}

// define is a macro that sources are compiled with.
type define struct {
	macro string
	value formula
}

// LoadBuiltin reads the kernel in one of the folders of files.
func LoadBuiltin(files fs.FS, name string) (*Kernel, error) {
	read := func(path string, _ int64) ([]byte, error) { return fs.ReadFile(files, path) }
	return load(path.Join(name, manifestName), name, read)
}

// Load reads a manifest, a folder's kernel.yaml, or a T1 file.
func Load(file string) (*Kernel, error) {
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		file = filepath.Join(file, manifestName)
	}
	origin, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	return load(file, origin, input.ReadFile)
}

// IsManifest reports whether a parsed file describes a kernel and not shapes.
func IsManifest(root yamlnode.Node) bool {
	top, _ := root.Record()
	has := func(key string) bool { return !top[key].Absent() }
	return !has("shapes") && slices.ContainsFunc([]string{"launches", "source", "python", "recorded", "extends", "ConfigurationSpace"}, has)
}

// Runnable returns nil, or why the kernel's space can be counted but not tuned.
func (k *Kernel) Runnable() error { return k.unusable }

// NeedsNVCC reports whether the manifest says `compiler: nvcc`.
func (k *Kernel) NeedsNVCC() bool { return k.nvcc }

// Prunes reports whether the search may skip some legal configs.
func (k *Kernel) Prunes() bool { return len(k.prune) > 0 }
