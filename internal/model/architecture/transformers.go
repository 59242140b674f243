package architecture

import (
	"context"
	"errors"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// TransformersModel lists the weights of whatever the user's transformers builds from the config.
func TransformersModel(ctx context.Context, c *config.File) (m Model, err error) {
	if err := c.Text.Err(); err != nil {
		return m, err
	}
	err = AskPython(ctx, map[string]any{"by": "config", "config": strings.TrimPrefix(string(c.Data), "\ufeff")}, &m)
	if errors.As(err, new(Unable)) || input.IsMistake(err) {
		return m, c.TypeAt.Errorf("unknown architecture %q, and transformers could not build it: %w. "+
			"Set TUNA_PYTHON to a Python whose transformers has it, or write a shapes file by hand", c.ModelType, err)
	}
	return m, err
}
