// Package shapes reads shapes files: the problems that a model runs, and how often. Every mistake
// is found here, before any work on a GPU.
package shapes

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
	"github.com/tuna-autotuner/tuna/kernels"
)

// MaxProblems is the most problems that a file can sweep.
const MaxProblems = 10_000

const version = 1

//go:embed builtin
var builtin embed.FS

// Job is one problem of a model.
type Job struct {
	Name    string
	Count   int64
	Kernel  *kernels.Kernel
	Problem rules.Values     // canonical
	Only    map[string][]any // tunable parameters restricted by --set
}

// File is a model's problems, in file order. Jobs of different names may have the same problem.
type File struct {
	Name    string
	Builtin bool // no such file exists, so the built-in one was used
	Jobs    []Job
}

// Builtins lists the shapes files that tuna ships.
func Builtins() []string {
	names, _ := fs.Glob(builtin, "builtin/*")
	for i, name := range names {
		names[i] = filepath.Base(name)
	}
	return names
}

// Load reads a shapes file, a built-in one by name, or a kernel whose problem comes from its
// defaults. Each of sets is NAME=V[,V...]. Jobs of one kernel share a *kernels.Kernel.
func Load(path string, sets []string) (*File, error) {
	r, err := newReader(sets)
	if err != nil {
		return nil, err
	}
	file := &File{}
	if err := r.open(file, path); err != nil {
		return nil, err
	}
	if file.Jobs, err = r.jobs(); err != nil {
		return nil, err
	}
	for _, s := range r.shapes {
		if err := s.kernel.Runnable(); err != nil {
			return nil, err
		}
	}
	return file, nil
}

func (r *reader) open(file *File, path string) error {
	if path == "" {
		return input.Errorf("--shapes is missing: give a file, or one of %s", strings.Join(Builtins(), ", "))
	}
	info, err := os.Stat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	text, unknown := builtin.ReadFile("builtin/" + strings.TrimSuffix(strings.ToLower(path), ".yaml") + ".yaml")
	switch {
	case missing && unknown == nil:
		file.Builtin = true
	case missing && isBuiltinKernel(path), err == nil && info.IsDir():
		return r.alone(file, path)
	case missing:
		return input.Errorf("%s: no such file, and no built-in shapes file has that name; %s", path, input.Hint(filepath.Base(path), Builtins()))
	default:
		if text, err = input.ReadFile(path, yamlnode.MaxBytes); err != nil {
			return err
		}
	}
	root, err := yamlnode.Parse(path, text)
	if err != nil {
		return err
	} else if kernels.IsManifest(root) {
		return r.alone(file, path)
	}
	file.Name, err = r.read(root)
	file.Name = cmp.Or(file.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	return err
}

// alone takes a kernel in place of a shapes file, as one shape with no keys of its own.
func (r *reader) alone(file *File, ref string) error {
	k, err := r.kernel(ref)
	if err == nil {
		file.Name, r.shapes = k.Name, []shape{{name: k.Name, kernel: k, at: yamlnode.Node{File: ref}}}
	}
	return err
}

func isBuiltinKernel(ref string) bool {
	return slices.Contains(kernels.Builtins(), strings.ToLower(ref))
}
