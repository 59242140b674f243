// Package python lends the tuna command its Python packages, so that it needs none of them installed.
package python

import "embed"

// Packages holds them under src. The patterns name files, since a folder's would leave out each __init__.py.
//
//go:embed src/*/*.py src/*/*/*.py src/*/*/*/*.py src/*/*.json src/*/*/*.json
var Packages embed.FS

// Methods is what the loaders and `tuna shapes` both know of checkpoints: which methods load, and the defaults.
//
//go:embed src/tuna_torch/checkpoint/methods.json
var Methods []byte
