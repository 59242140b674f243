package model

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

var hubName = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)?$`)

// source is where a model's config is.
type source struct {
	Folder string `json:"folder"`
	// HasAllWeights is false for a model of the Hub of which the cache has only some files, if any.
	HasAllWeights bool `json:"has_all_weights"`
}

// find fetches the config of a model that is on the Hugging Face Hub, and none of its weights. The Hub's own Python
// package does that, so its cache, offline mode and the user's token apply.
func find(ctx context.Context, model, revision string) (source, error) {
	_, err := os.Stat(model)
	if !errors.Is(err, fs.ErrNotExist) || !hubName.MatchString(model) || strings.HasSuffix(model, ".json") || isGGUF(model) {
		if revision != "" {
			return source{}, input.Errorf("--revision is for a model on the Hub, and %s is a path", model)
		}
		return source{Folder: model, HasAllWeights: true}, nil
	}
	var beside []string
	for _, sidecar := range config.Loaders.Sidecars {
		beside = append(beside, sidecar.File)
	}
	var found source
	err = architecture.AskPython(ctx, map[string]any{"by": "hub", "name": model, "revision": revision, "beside": beside}, &found)
	if errors.As(err, new(architecture.Unable)) {
		return found, input.Errorf("%s is no folder here, and the Hub cannot be asked for it, since %v", model, err)
	}
	return found, err
}
