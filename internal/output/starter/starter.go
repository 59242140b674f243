// Package starter writes a kernel's folder for a user to start from.
package starter

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/kernels"
)

// Written is what Write wrote. Its paths begin with the folder.
type Written struct {
	Folder   string   `json:"folder"`
	Manifest string   `json:"manifest"`
	Shapes   string   `json:"shapes"`
	Files    []string `json:"files"`
}

// Text lists the files.
func (w Written) Text(out io.Writer) error {
	var list table.Table
	for _, path := range w.Files {
		list.Add(path)
	}
	return list.Text(out)
}

const (
	manifestName = "kernel.yaml"
	shapesName   = "shapes.yaml"
)

// Write copies a built-in kernel into folder, or a small example if from is empty. If any of the
// files exists, it writes none.
func Write(folder, from string) (Written, error) {
	files, err := kernels.Starter(from)
	if err != nil {
		return Written{}, err
	}
	return write(folder, from, files)
}

// WriteTriton is Write for a small example in Triton.
func WriteTriton(folder string) (Written, error) {
	files, err := kernels.TritonStarter()
	if err != nil {
		return Written{}, err
	}
	return write(folder, "", files)
}

func write(folder, from string, files map[string][]byte) (Written, error) {
	manifest := manifestName
	if files[manifest] == nil { // a kernel that builds on another is in a folder of its name
		manifest = from + "/" + manifestName
	}
	if from != "" {
		files[shapesName] = shapes.Starter(from, manifest)
	}

	written := Written{Folder: folder, Manifest: filepath.Join(folder, manifest), Shapes: filepath.Join(folder, shapesName)}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err == nil {
			return Written{}, input.Errorf("%s exists, so nothing was written; name a new folder", path)
		}
		written.Files = append(written.Files, path)
	}
	for i, path := range written.Files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return Written{}, err
		}
		if err := os.WriteFile(path, files[names[i]], 0o644); err != nil {
			return Written{}, err
		}
	}
	return written, nil
}
