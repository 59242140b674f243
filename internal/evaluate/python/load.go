package python

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// setupTimeout is for importing an engine from a slow disk, and for a slow reference.
const setupTimeout = 5 * time.Minute

// process is a host or a compiler. The one takes requests, and the other launches.
type process = child.Process[any, reply]

func findInterpreter(ofProgram string) (*interpreter.Interpreter, error) {
	return interpreter.FindPreferring(ofProgram, "a Python kernel", "PyTorch")
}

// load starts a process and has it import a kernel's file. It returns the versions that times depend on.
func load(ctx context.Context, p *process, k *manifest.Kernel, settings loadRequest) (string, error) {
	source := k.Python
	root := ""
	if source.Embedded {
		var err error
		root, err = interpreter.Unpack(source.Files)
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
	settings.File = filepath.Join(root, source.Main) // empty for recorded launches
	settings.Path = inRoot(source.Path)
	settings.Hashed = inRoot(slices.Collect(maps.Keys(source.Files)))

	answer, err := p.Call(ctx, setupTimeout, request{Load: &settings})
	if errors.Is(err, child.ErrCrashed) {
		return "", input.Errorf("%s could not import %s: %w", p.Path, filepath.Base(cmp.Or(source.Main, "Triton")), err)
	}
	if err == nil {
		err = answer.err()
	}
	if err != nil {
		p.Stop()
	}
	return answer.Versions, err
}

// Call runs one function of a kernel's file, with no GPU visible. The argument and the result travel as JSON.
func Call(ctx context.Context, k *manifest.Kernel, function string, argument, result any) error {
	python, err := findInterpreter("")
	if err != nil {
		return err
	}
	p := &process{Program: python.Program("host", interpreter.NoGPU)}
	defer p.Stop()
	if _, err := load(ctx, p, k, loadRequest{Purpose: toFunction}); err != nil {
		return err
	}
	answer, err := p.Call(ctx, setupTimeout, request{Function: function, Argument: argument})
	if err != nil {
		return fmt.Errorf("calling %s in %s: %w", function, k.Python.Main, err)
	}
	if err := answer.err(); err != nil {
		return err
	}
	return json.Unmarshal(answer.Result, result)
}
