package python

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/pythonpath"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

//go:embed main.py tuna_worker/*.py
var embedded embed.FS

const (
	// setupTimeout is for importing an engine from a slow disk, and for a slow reference.
	setupTimeout = 5 * time.Minute
	noGPU        = "CUDA_VISIBLE_DEVICES="
)

// interpreter is the user's Python, and tuna's script for it.
type interpreter struct {
	path   string
	script string
}

func findInterpreter() (*interpreter, error) {
	path, err := pythonpath.Find("a Python kernel", "PyTorch")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	names, _ := fs.Glob(embedded, "tuna_worker/*.py")
	for _, name := range append(names, "main.py") {
		files[name], err = embedded.ReadFile(name)
		if err != nil {
			return nil, err
		}
	}
	folder, err := unpack(files)
	return &interpreter{path: path, script: filepath.Join(folder, "main.py")}, err
}

// unpack writes embedded files to a folder of the cache that is named after their contents. Triton
// reads a kernel's source from its file, so they cannot be run from memory.
func unpack(files map[string][]byte) (string, error) {
	names := slices.Sorted(maps.Keys(files))
	sum := sha256.New()
	for _, name := range names {
		fmt.Fprintf(sum, "%q %q", name, files[name])
	}
	base, _ := os.UserCacheDir()
	cache := cmp.Or(os.Getenv("TUNA_CACHE"), filepath.Join(cmp.Or(base, ".cache"), "tuna"))
	folder, err := filepath.Abs(filepath.Join(cache, "python", fmt.Sprintf("%.8x", sum.Sum(nil))))
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if err := writeIfDifferent(filepath.Join(folder, name), files[name]); err != nil {
			return "", fmt.Errorf("writing to the cache (TUNA_CACHE moves it): %w", err)
		}
	}
	return folder, nil
}

// writeIfDifferent replaces a file in one step, since another tuna may be importing it.
func writeIfDifferent(path string, data []byte) error {
	if present, err := os.ReadFile(path); err == nil && slices.Equal(present, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".part")
	if err != nil {
		return err
	}
	defer os.RemoveAll(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// load starts a process and has it import a kernel's file. It returns the versions that times depend on.
func load(ctx context.Context, p *process, k *manifest.Kernel, settings loadRequest) (string, error) {
	source := k.Python
	root := ""
	if source.Embedded {
		var err error
		root, err = unpack(source.Files)
		if err != nil {
			return "", err
		}
	} else if changed := source.Changed(); changed != "" {
		// Its times would be stored under the hash of the code before the change.
		return "", fmt.Errorf("%s has changed since this command began; run it again", changed)
	}
	inRoot := func(names []string) (paths []string) {
		for _, name := range names {
			paths = append(paths, filepath.Join(root, name))
		}
		return paths
	}
	settings.File = filepath.Join(root, source.Main)
	settings.Path = inRoot(source.Path)
	settings.Hashed = inRoot(slices.Collect(maps.Keys(source.Files)))

	answer, err := p.call(ctx, setupTimeout, request{Load: &settings})
	if errors.Is(err, child.ErrCrashed) {
		return "", input.Errorf("%s could not import %s: %w", p.interpreter.path, filepath.Base(source.Main), err)
	}
	if err == nil {
		err = answer.err()
	}
	if err != nil {
		p.stop()
	}
	return answer.Versions, err
}

// Call runs one function of a kernel's file, with no GPU visible. The argument and the result travel as JSON.
func Call(ctx context.Context, k *manifest.Kernel, function string, argument, result any) error {
	python, err := findInterpreter()
	if err != nil {
		return err
	}
	p := &process{interpreter: python, role: "host", environment: []string{noGPU}}
	defer p.stop()
	if _, err := load(ctx, p, k, loadRequest{Purpose: toFunction}); err != nil {
		return err
	}
	answer, err := p.call(ctx, setupTimeout, request{Function: function, Argument: argument})
	if err != nil {
		return fmt.Errorf("calling %s in %s: %w", function, k.Python.Main, err)
	}
	if err := answer.err(); err != nil {
		return err
	}
	return json.Unmarshal(answer.Result, result)
}
