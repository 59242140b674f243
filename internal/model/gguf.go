package model

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func isGGUF(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gguf") }

// openGGUF returns a config that has only its path, since from_pretrained alone can tell what is in such a file.
func (o Options) openGGUF(path string) (*config.File, error) {
	if o.Target != "" && o.Target != forTransformers || o.Ranks > 1 || o.ExpertParallel {
		return nil, input.Errorf("%s: a GGUF file loads only in transformers, on one rank", path)
	}
	if _, err := os.Stat(path); err != nil {
		return nil, input.Errorf("%w", err)
	}
	return &config.File{Path: path}, nil
}
