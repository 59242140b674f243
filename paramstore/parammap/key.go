// Package parammap reads param_map.json and picks a config for any problem from it. It is all that
// a server needs to import: there is no cgo, no store and no tuner behind it.
package parammap

import (
	"cmp"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

type (
	// Values is a problem or a config: a map from names to int64, float64, bool, string or []any.
	Values = rules.Values
	// GPU is a kind of card: its Name, Arch (compute capability times ten), SMs, and MaxShared (the
	// bytes of shared memory that a block can have).
	GPU = gpus.Spec
	// Rules says which problems a kernel takes and which configs are legal for them.
	Rules = rules.Rules
)

// Key identifies a problem on a kind of card, in a store and in a map.
type Key struct {
	GPU      string
	SMs      int
	Kernel   string
	Problem  string // the canonical text of its values
	Replayed bool   // replayed results never share a key with measured ones
}

// NewKey returns the key of a problem, which must be in its canonical form.
func NewKey(gpu GPU, kernel string, problem Values, replayed bool) Key {
	return Key{GPU: gpu.Name, SMs: gpu.SMs, Kernel: kernel, Problem: problem.String(), Replayed: replayed}
}

// String describes the key for a message.
func (k Key) String() string {
	text := strings.TrimSpace(k.Kernel+" "+k.Problem) + " on " + k.GPU
	if k.Replayed {
		text += " (replayed)"
	}
	return text
}

// Compare orders keys by GPU, kernel and problem, with m=2 before m=16 and measured before replayed.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.GPU, other.GPU),
		cmp.Compare(k.SMs, other.SMs),
		cmp.Compare(k.Kernel, other.Kernel),
		compareProblems(k.Problem, other.Problem),
		compareBools(k.Replayed, other.Replayed),
	)
}

// compareProblems goes by the first name=value pair that differs. Of two numbers the shorter is the smaller.
func compareProblems(a, b string) int {
	restA, restB := a, b
	for restA != restB {
		var pairA, pairB string
		pairA, restA, _ = strings.Cut(restA, " ")
		pairB, restB, _ = strings.Cut(restB, " ")
		if pairA != pairB {
			nameA, _, _ := strings.Cut(pairA, "=")
			nameB, _, _ := strings.Cut(pairB, "=")
			return cmp.Or(cmp.Compare(nameA, nameB), cmp.Compare(len(pairA), len(pairB)), cmp.Compare(pairA, pairB))
		}
	}
	return cmp.Compare(a, b)
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
