package shapes

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
	"github.com/tuna-autotuner/tuna/kernels"
)

// reader holds a file's settings in the three layers that override each other.
type reader struct {
	defaults settings
	shapes   []shape
	sets     settings
	kernels  map[string]*kernels.Kernel // by what was loaded
}

// shape is one entry of the file, before its lists are swept.
type shape struct {
	name   string
	kernel *kernels.Kernel
	own    settings
	at     yamlnode.Node
}

func newReader(sets []string) (*reader, error) {
	r := &reader{kernels: map[string]*kernels.Kernel{}}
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
	top, _ := root.Record()
	if n := top["version"]; !n.Absent() {
		if text, _ := n.Text(); !expr.Equal(scalar(text), int64(version)) {
			return "", n.Errorf("this is a version %s shapes file, and this tuna reads version %d", text, version)
		}
	}
	top, err := root.Record("version", "name", "kernel", "defaults", "shapes")
	if err != nil {
		return "", err
	}
	if r.defaults, err = fileSettings(top["defaults"]); err != nil {
		return "", err
	}
	if n := top["kernel"]; !n.Absent() {
		r.defaults = slices.Insert(r.defaults, 0, setting{"kernel", n, n, nil})
	}
	entries := top["shapes"].Items()
	if len(entries) == 0 {
		return "", cmp.Or(top["shapes"], root).Errorf("there are no shapes; list them under the key shapes")
	} else if len(entries) > MaxProblems {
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

func (r *reader) shape(n yamlnode.Node, unnamed string) (s shape, err error) {
	if s.at = n; n.Absent() {
		return s, n.Errorf("the shape is empty")
	}
	if s.own, err = fileSettings(n); err != nil {
		return s, err
	}
	if s.name, err = r.setting(s, "name").text(unnamed); err != nil {
		return s, err
	}
	named := r.setting(s, "kernel")
	ref, err := named.text("gemm")
	if err != nil {
		return s, err
	}
	if !isBuiltinKernel(ref) && !filepath.IsAbs(ref) && named.typed == nil {
		// Cleaning ./gemm, which is a folder, must not turn it into the built-in kernel.
		if ref = filepath.Join(filepath.Dir(n.File), ref); isBuiltinKernel(ref) {
			ref = "./" + ref
		}
	}
	if s.kernel, err = r.kernel(ref); err != nil && named != nil {
		err = named.at.Errorf("%w", err)
	}
	return s, err
}

func (r *reader) kernel(ref string) (*kernels.Kernel, error) {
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
			return nil, input.Errorf("%s and %s are both named %s, so their results would be mixed; give one another name", other.Origin, k.Origin, k.Name)
		}
	}
	r.kernels[ref] = k
	return k, nil
}

// checkKeys refuses keys that mean nothing. A default or a --set need only suit some of the shapes.
func (r *reader) checkKeys() error {
	var keys, parameters []string
	for _, s := range r.shapes {
		own, tunable := append(s.kernel.Rules.Keys(), "name", "kernel", "count"), s.kernel.Rules.ParameterNames()
		if err := s.own.check(own, tunable); err != nil {
			return err
		}
		keys, parameters = union(keys, own), union(parameters, tunable)
	}
	return cmp.Or(r.defaults.check(keys, parameters), r.sets.check(union(keys, parameters), nil))
}

func union(list, more []string) []string {
	for _, name := range more {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

func (list settings) check(keys, tunable []string) error {
	for _, s := range list {
		switch {
		case slices.Contains(keys, s.name):
		case slices.Contains(tunable, s.name):
			return s.key.Errorf("%s is a tunable parameter, not part of a problem; restrict it with --set %s=...", s.name, s.name)
		case s.typed != nil:
			return s.key.Errorf("unknown key %q; %s", s.name, input.Hint(s.name, keys))
		default:
			return yamlnode.Field{Name: s.name, Key: s.key, Value: s.at}.Unknown(keys)
		}
	}
	return nil
}
