// Package architecture lists the weights of a model's blocks from its config: by a table for the commonest
// families, and for any other by asking transformers. It knows each weight's role.
package architecture

import (
	"regexp"
	"slices"
	"strings"
)

// Model is the weights of a language model's blocks. tuna_torch/models/outline_weights.py lists the same.
type Model struct {
	Type    string   `json:"model_type"`
	Heads   int64    `json:"heads"` // of attention
	Weights []Weight `json:"weights"`
	LeftOut []string `json:"left_out"` // parameters that no known kind of product uses
}

// Weight is one whole linear layer, or one stack of experts, as transformers builds it.
type Weight struct {
	Block  string   `json:"block"`  // such as model.layers.3
	Path   string   `json:"path"`   // within the block, such as self_attn.q_proj
	Stored []string `json:"stored"` // the checkpoint's modules that make it up; of experts, the first one's
	N      int64    `json:"n"`
	K      int64    `json:"k"`
	Bias   bool     `json:"bias"`
	Gate   string   `json:"gate"` // the kernels' name for the gate that its product goes through, or ""

	HeadSize int64  `json:"head_size"` // of the attention that it is a part of, or 0
	Plan     string `json:"plan"`      // how transformers would split it over ranks, or ""

	Experts int64 `json:"experts"` // 0 for a linear layer
	TopK    int64 `json:"top_k"`
	Down    bool  `json:"down"` // the experts' second product

	WidthKey string // the config's key for its inner width, where that is known
}

// Name is the weight's module in transformers.
func (w Weight) Name() string { return w.Block + "." + w.Path }

var otherStack = regexp.MustCompile(`shared|attn|attention`)

// IsRouted reports whether w is of a block's routed experts. A few models also stack their shared
// experts, or have experts in their attention.
func (w Weight) IsRouted() bool { return w.Experts > 0 && !otherStack.MatchString(w.Path) }

// Parent returns a dotted name without its last part.
func Parent(name string) string { return name[:max(strings.LastIndexByte(name, '.'), 0)] }

func leaf(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// Parts returns, for each module that a checkpoint has of the weight, all the names that a
// quantization config may know it by. Tools name a module as it was when they ran, and
// transformers has since renamed and merged many.
func (w Weight) Parts(multimodal bool) [][]string {
	var parts [][]string
	for _, stored := range w.StoredModules() {
		names := []string{stored}
		if w.Experts > 0 {
			// A config may name all of a block's experts at once.
			names = append(names, Parent(w.Name()), ExpertsModule.FindString(stored))
		}
		// A pattern for a router, such as .*gate.*, is safe where experts are stored as w1, w2 and w3.
		// It must not find them under their new name, gate_up_proj.
		if w.Experts == 0 || !numberedProjection.MatchString(stored) {
			names = append(names, w.Name())
		}
		if multimodal {
			names = withLanguagePrefixes(names)
		}
		slices.Sort(names)
		parts = append(parts, slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }))
	}
	return parts
}

var (
	// ExpertsModule finds the name of a block's experts in that of one of them.
	ExpertsModule      = regexp.MustCompile(`^.*\.experts\b`)
	numberedProjection = regexp.MustCompile(`\.w\d$`)
)

// StoredModules is Stored. But tools that quantise take a stack of experts apart, even where the
// original checkpoint has it whole.
func (w Weight) StoredModules() []string {
	if len(w.Stored) == 0 {
		return []string{w.Name()}
	}
	stack := w.Stored[0]
	if w.Experts == 0 || leaf(Parent(stack)) != "experts" {
		return w.Stored
	}
	first := Parent(stack) + ".0."
	if leaf(stack) == "gate_up_proj" {
		return []string{first + "gate_proj", first + "up_proj"}
	}
	return []string{first + leaf(stack)}
}

// languagePrefixes are where a multimodal model's blocks have been in releases of transformers.
var languagePrefixes = []string{"model.", "model.language_model.", "language_model.model."}

func withLanguagePrefixes(names []string) []string {
	all := slices.Clone(names)
	for _, name := range names {
		if _, rest, found := strings.Cut(name, ".layers."); found {
			for _, prefix := range languagePrefixes {
				all = append(all, prefix+"layers."+rest)
			}
		}
	}
	return all
}
