package config

import (
	"encoding/json"

	"github.com/tuna-autotuner/tuna/python"
)

// Loaders is what tuna's Python loaders know of checkpoints too, from the one file that both read.
var Loaders = readLoaders()

type loaders struct {
	Methods []string // the values of quant_method that load
	// Sidecars are the files in which some tools describe their work, with the method that each implies.
	Sidecars      []struct{ File, Method string }
	DefaultFormat string           `json:"default_format"` // of a 16-bit checkpoint
	DefaultGroups map[string]int64 `json:"default_groups"`
	LargeBatch    int64            `json:"large_batch"` // the least whose activations are rounded
	// DeclaredLargeBatch is the same where the checkpoint declares them.
	DeclaredLargeBatch int64 `json:"declared_large_batch"`
}

func readLoaders() (l loaders) {
	if err := json.Unmarshal(python.Methods, &l); err != nil {
		panic(err) // it is embedded
	}
	return l
}
