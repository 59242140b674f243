package hfconfig

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/pythonpath"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	shipped "github.com/tuna-autotuner/tuna/python"
)

//go:embed list_weights.py
var listWeightsScript []byte

// buildTimeout is for importing PyTorch from a slow disk. Building a model takes about a second.
const buildTimeout = 5 * time.Minute

// transformersModel lists the weights of whatever the user's transformers builds from the config.
func (c *conversion) transformersModel(ctx context.Context) (model, error) {
	if c.text.has("num_hidden_layers") {
		c.blockCount() // or transformers would spend minutes on a mistyped number
	}
	if err := c.text.err(); err != nil {
		return model{}, err
	}
	python, err := pythonpath.Find("building it", "PyTorch and transformers")
	if err != nil {
		return model{}, c.unknownArchitecture(err.Error())
	}
	output, err := runListWeights(ctx, python, c.data)
	if ctx.Err() != nil {
		return model{}, ctx.Err()
	}
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return model{}, c.unknownArchitecture(cmp.Or(lastLine(failed.Stderr), failed.Error()))
	}
	if err != nil {
		return model{}, err
	}
	var m model
	if err := json.Unmarshal([]byte(lastLine(output)), &m); err != nil {
		return model{}, input.Errorf("%s did not list the model's layers; is it a Python interpreter? %w", python, err)
	}
	if len(m.LeftOut) > 0 {
		c.note("left out, as they are neither linear layers nor experts that tuna knows: %s", strings.Join(m.LeftOut, ", "))
	}
	return m, nil
}

func (c *conversion) unknownArchitecture(cause string) error {
	return c.typeAt.Errorf("unknown architecture %q, and transformers could not build it: %s. "+
		"Set TUNA_PYTHON to a Python whose transformers has it, or write a shapes file by hand", c.modelType, cause)
}

// runListWeights runs the script from a folder of its own. Python imports from there first, and
// with -c that would be the working directory, which may be the checkpoint.
func runListWeights(ctx context.Context, python string, config []byte) ([]byte, error) {
	folder, err := os.MkdirTemp("", "tuna-shapes")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	script := filepath.Join(folder, "list_weights.py")
	err = errors.Join(os.WriteFile(script, listWeightsScript, 0o600), os.WriteFile(filepath.Join(folder, "gates.py"), shipped.Gates, 0o600))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, python, script)
	cmd.Stdin = bytes.NewReader(config)
	cmd.Env = append(os.Environ(), "HF_HUB_OFFLINE=1", "CUDA_VISIBLE_DEVICES=")
	cmd.WaitDelay = 500 * time.Millisecond // TUNA_PYTHON may be a script, whose child keeps the pipes open
	output, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s did not build the model in %v", python, buildTimeout)
	}
	return output, err
}

func lastLine(text []byte) string {
	text = bytes.TrimSpace(text)
	return string(text[bytes.LastIndexByte(text, '\n')+1:])
}
