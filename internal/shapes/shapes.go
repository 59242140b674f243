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

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
	"github.com/tuna-autotuner/tuna/kernels"
)

// MaxProblems is the most problems that a file can sweep.
const MaxProblems = 10_000

// CaptureFile is the shapes file in a folder of `tuna capture`.
const CaptureFile = "launches.yaml"

const version = 1

//go:embed builtin
var builtin embed.FS

// Job is one problem of a model.
type Job struct {
	Name    string
	Count   int64
	Kernel  *manifest.Kernel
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
// defaults. Each of sets is NAME=V[,V...]. Jobs of one kernel share a *manifest.Kernel.
func Load(path string, sets []string) (*File, error) { return loadWith(path, sets, (*reader).open) }

// LoadBuiltin reads one of Builtins, even if a file on disk has its name.
func LoadBuiltin(name string) (*File, error) { return loadWith(name, nil, (*reader).openBuiltin) }

func loadWith(path string, sets []string, open func(*reader, *File, string) error) (*File, error) {
	r, err := newReader(sets)
	if err != nil {
		return nil, err
	}
	file := &File{}
	if err := open(r, file, path); err != nil {
		return nil, err
	}
	file.Jobs, err = r.jobs()
	if err != nil {
		return nil, err
	}
	for _, s := range r.shapes {
		if err := s.kernel.Runnable(); err != nil {
			return nil, err
		}
	}
	return file, nil
}

// open reads whatever path names. A file on disk comes before a built-in one of the same name.
func (r *reader) open(file *File, path string) error {
	if path == "" {
		return input.Errorf("--shapes is missing: give a file, or one of %s", strings.Join(Builtins(), ", "))
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r.openBuiltin(file, path)
	}
	if IsCapture(path) {
		path = filepath.Join(path, CaptureFile)
	} else if err == nil && info.IsDir() {
		return r.openKernel(file, path)
	}
	text, err := input.ReadFile(path, yamlnode.MaxBytes)
	if err != nil {
		return err
	}
	return r.parse(file, path, text)
}

// openBuiltin reads the built-in shapes file or kernel of some name.
func (r *reader) openBuiltin(file *File, name string) error {
	stem := strings.TrimSuffix(strings.ToLower(name), ".yaml")
	if text, err := builtin.ReadFile("builtin/" + stem + ".yaml"); err == nil {
		file.Builtin = true
		return r.parse(file, name, text)
	}
	if isBuiltinKernel(name) {
		return r.openKernel(file, name)
	}
	hint := input.Hint(filepath.Base(name), Builtins())
	return input.Errorf("%s: no such file, and no built-in shapes file has that name; %s", name, hint)
}

func (r *reader) parse(file *File, path string, text []byte) error {
	root, err := yamlnode.Parse(path, text)
	if err != nil {
		return err
	}
	if manifest.IsManifest(root) {
		return r.openKernel(file, path)
	}
	name, err := r.read(root)
	file.Name = cmp.Or(name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	return err
}

// openKernel takes a kernel in place of a shapes file, as one shape with no keys of its own.
func (r *reader) openKernel(file *File, ref string) error {
	k, err := r.kernel(ref)
	if err != nil {
		return err
	}
	file.Name = k.Name
	r.shapes = []shape{{name: k.Name, kernel: k, at: yamlnode.Node{File: ref}}}
	return nil
}

func isBuiltinKernel(ref string) bool {
	return slices.Contains(kernels.Builtins(), strings.ToLower(ref))
}

// IsCapture reports whether a path is a folder of `tuna capture`.
func IsCapture(path string) bool {
	_, err := os.Stat(filepath.Join(path, CaptureFile))
	return err == nil
}
