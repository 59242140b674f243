package shapes

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
	"github.com/tuna-autotuner/tuna/kernels"
)

// reader holds a file's settings in the three layers that override each other.
type reader struct {
	defaults settings
	shapes   []shape
	sets     settings
	kernels  map[string]*manifest.Kernel // by what was loaded
}

// shape is one entry of the file, before its lists are swept.
type shape struct {
	name   string
	kernel *manifest.Kernel
	own    settings
	at     yamlnode.Node
}

func newReader(sets []string) (*reader, error) {
	r := &reader{kernels: map[string]*manifest.Kernel{}}
	for _, text := range sets {
		s, err := flagSetting(text)
		if err != nil {
			return nil, err
		}
		r.sets = append(r.sets, s)
	}
	return r, nil
}

// setting returns the value of a key for a shape, or nil.
func (r *reader) setting(s shape, key string) *setting {
	return cmp.Or(r.sets.find(key), s.own.find(key), r.defaults.find(key))
}

// read takes in a parsed shapes file, and returns its name.
func (r *reader) read(root yamlnode.Node) (string, error) {
	// The version comes first, since a later one may have keys that this one would refuse.
	if err := checkVersion(root); err != nil {
		return "", err
	}
	top, err := root.Record("version", "name", "kernel", "defaults", "shapes")
	if err != nil {
		return "", err
	}
	r.defaults, err = fileSettings(top["defaults"])
	if err != nil {
		return "", err
	}
	if n := top["kernel"]; !n.Absent() {
		r.defaults = slices.Insert(r.defaults, 0, setting{name: "kernel", key: n, at: n})
	}
	entries := top["shapes"].Items()
	if len(entries) == 0 {
		return "", cmp.Or(top["shapes"], root).Errorf("there are no shapes; list them under the key shapes")
	}
	if len(entries) > MaxProblems {
		return "", tooMany(entries[MaxProblems])
	}
	for i, n := range entries {
		s, err := r.shape(n, fmt.Sprint("shape", i+1))
		if err != nil {
			return "", err
		}
		r.shapes = append(r.shapes, s)
	}
	if top["name"].Absent() {
		return "", nil
	}
	return top["name"].Text()
}

func checkVersion(root yamlnode.Node) error {
	top, _ := root.Record()
	n := top["version"]
	text, _ := n.Text()
	if n.Absent() || expr.Equal(scalar(text), int64(version)) {
		return nil
	}
	return n.Errorf("this is a version %s shapes file, and this tuna reads version %d", text, version)
}

func (r *reader) shape(n yamlnode.Node, defaultName string) (shape, error) {
	if n.Absent() {
		return shape{}, n.Errorf("the shape is empty")
	}
	own, err := fileSettings(n)
	if err != nil {
		return shape{}, err
	}
	s := shape{own: own, at: n}
	s.name, err = r.setting(s, "name").text(defaultName)
	if err != nil {
		return shape{}, err
	}
	s.kernel, err = r.shapeKernel(s)
	return s, err
}

// shapeKernel loads the kernel that a shape names. A path in a file starts at that file's folder,
// and one from --set at the working directory.
func (r *reader) shapeKernel(s shape) (*manifest.Kernel, error) {
	given := r.setting(s, "kernel")
	if given == nil {
		return r.kernel("gemm")
	}
	ref, err := given.text("")
	if err != nil {
		return nil, err
	}
	if !isBuiltinKernel(ref) && !filepath.IsAbs(ref) && given.typed == "" {
		ref = filepath.Join(filepath.Dir(s.at.File), ref)
		// Cleaning ./gemm, which is a folder, must not turn it into the built-in kernel.
		if isBuiltinKernel(ref) {
			ref = "./" + ref
		}
	}
	k, err := r.kernel(ref)
	if err != nil {
		return nil, given.at.Errorf("%w", err)
	}
	return k, nil
}

// kernel loads a kernel once, however its path is spelt.
func (r *reader) kernel(ref string) (*manifest.Kernel, error) {
	if k := r.kernels[ref]; k != nil {
		return k, nil
	}
	k, err := kernels.Load(ref)
	if err != nil {
		return nil, err
	}
	for _, other := range r.kernels {
		if other.Origin == k.Origin {
			k = other
		} else if other.Name == k.Name {
			return nil, input.Errorf("%s and %s are both named %s, so their results would be mixed; give one another name",
				other.Origin, k.Origin, k.Name)
		}
	}
	r.kernels[ref] = k
	return k, nil
}

// checkKeys refuses keys that mean nothing. A default or a --set need only suit some of the shapes.
func (r *reader) checkKeys() error {
	var allKeys, allParameters []string
	for _, s := range r.shapes {
		keys := append(s.kernel.Rules.Keys(), "name", "kernel", "count")
		parameters := s.kernel.Rules.ParameterNames()
		if err := s.own.checkKeys(keys, parameters); err != nil {
			return err
		}
		allKeys = union(allKeys, keys)
		allParameters = union(allParameters, parameters)
	}
	if err := r.defaults.checkKeys(allKeys, allParameters); err != nil {
		return err
	}
	return r.sets.checkKeys(union(allKeys, allParameters), nil)
}

func union(list, more []string) []string {
	for _, name := range more {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}
