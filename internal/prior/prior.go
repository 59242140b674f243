// Package prior guesses a new problem's best configs from the trials of other problems.
//
// For each kernel it holds a short list of configs that have done well somewhere, and a model that ranks
// them. Both go by the names in the kernel's manifest, so they outlive a change to its source.
package prior

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"io"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

const (
	version  = 1
	maxBytes = 64 << 20
)

// Prior is what `tuna learn` writes.
type Prior struct {
	Version int                `json:"version"`
	Kernels map[string]*Kernel `json:"kernels"`
}

// Kernel is what was learnt of one kernel.
type Kernel struct {
	Problems int `json:"problems"` // that it was learnt from
	Trials   int `json:"trials"`

	// Configs each stand for one cubin. They leave out the Free parameters, which change only the launch.
	Configs []rules.Values `json:"configs"`
	Free    []string       `json:"free"`

	Features []feature `json:"features"`
	Trees    []tree    `json:"trees"` // their sum is the logarithm of a time, less a constant of the problem
}

//go:embed shipped.prior
var shipped []byte

// Shipped returns the prior of the built-in kernels.
var Shipped = sync.OnceValue(func() *Prior {
	p, err := parse(shipped)
	if err != nil {
		panic(err) // it is part of the program
	}
	return p
})

// Read reads a file that Write wrote.
func Read(path string) (*Prior, error) {
	data, err := input.ReadFile(path, maxBytes)
	if err != nil {
		return nil, err
	}
	p, err := parse(data)
	if err != nil {
		return nil, input.Errorf("%s is damaged, or is not from tuna learn: %w", path, err)
	}
	return p, nil
}

// Is reports whether a file's contents are a prior.
func Is(data []byte) bool {
	_, err := parse(data)
	return err == nil
}

func parse(data []byte) (*Prior, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(unzipped, maxBytes))
	if err != nil {
		return nil, err
	}
	p := &Prior{}
	if err := json.Unmarshal(text, p); err != nil {
		return nil, err
	}
	if p.Version != version {
		return nil, input.Errorf("it has the version %d, and this tuna reads %d", p.Version, version)
	}
	for name, k := range p.Kernels {
		if k == nil || !k.isSound() {
			return nil, input.Errorf("its model of %s is not whole", name)
		}
	}
	return p, nil
}

func (k *Kernel) isSound() bool {
	for _, t := range k.Trees {
		if !t.isSound(len(k.Features)) {
			return false
		}
	}
	return true
}

// Write writes the prior as gzipped JSON.
func (p *Prior) Write(w io.Writer) error {
	zipped := gzip.NewWriter(w)
	if err := json.NewEncoder(zipped).Encode(p); err != nil {
		return err
	}
	return zipped.Close()
}
