package architecture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// listTimeout is for importing an engine, and reading a large checkpoint, from a slow disk.
const listTimeout = time.Hour

// Unable says why the user's Python cannot list a model. That says nothing against the model.
type Unable struct{ Cause string }

func (u Unable) Error() string { return u.Cause }

// AskPython sends a request to tuna_autotuner/lister.py. The error is Unable, or a mistake if the model is refused.
func AskPython(ctx context.Context, request map[string]any, result any) error {
	python, err := interpreter.Find("building it", "PyTorch and transformers")
	if input.IsMistake(err) {
		return Unable{Cause: err.Error()}
	}
	if err != nil {
		return err
	}
	environment := []string{interpreter.NoGPU}
	if request["by"] != "hub" {
		environment = append(environment, "HF_HUB_OFFLINE=1")
	}
	lister := child.Process[any, interpreter.Reply]{Program: python.Program("lister", environment...)}
	defer lister.Stop()
	reply, err := lister.Call(ctx, listTimeout, request)
	switch {
	case errors.Is(err, child.ErrCrashed):
		return Unable{Cause: fmt.Sprintf("%s gave no answer: %v", python.Path, err)}
	case err != nil:
		return err
	case reply.Fault == "unable":
		return Unable{Cause: fmt.Sprintf("%s cannot: %s", python.Path, reply.Detail)}
	case reply.Fault != "":
		return input.Errorf("%s", reply.Detail)
	}
	return json.Unmarshal(reply.Result, result)
}
