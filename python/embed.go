// Package python lends the tuna command the one file of the Python package that both must agree on.
package python

import _ "embed"

// Gates is gates.py, which tells whether a model's gate is one that the kernels have.
//
//go:embed src/tuna_torch/gates.py
var Gates []byte
