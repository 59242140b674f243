// Package model works out a model's shapes file from its Hugging Face config.json. A wrong guess
// is worse than a refusal, so whatever it cannot tell is an error.
//
// Where the checkpoint's tensors are there, the loader that will run it lists its layers. Otherwise package
// architecture lists the model's weights, package quantization gives each a format, and the target says how
// they are split over ranks and joined into layers.
package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Options says how the model is served.
type Options struct {
	Target         string       // one of Targets, or "" for none in particular
	Ranks          int64        // of tensor parallelism
	ExpertParallel bool         // experts are shared out whole among the ranks
	Batches        []int64      // nil for the target's own
	Unfused        bool         // layers are as transformers builds them
	ActQuant       string       // lists the large batches a second time, with this act_quant; "" is the checkpoint's
	Head           string       // the format that a loader rounds a 16-bit head to, or ""
	Attributes     rules.Values // of the kernel; these override the checkpoint's
	Listed         *Listing     // what a loader has listed already, or nil
	Revision       string       // of a model on the Hub

	// Cards lists those of this machine. It is called only where a checkpoint declares 8-bit activations.
	Cards func() []gpus.Spec
}

// File is a shapes file, and what its user should know of it.
type File struct {
	Text  string
	Notes []string
}

// The programs that a model's shapes can be for. An engine's MoE kernel is the built-in kernel of that name.
const (
	forTransformers = "transformers"
	forVLLM         = "vllm"
	forVLLMMoE      = "vllm-moe"
	forSGLangMoE    = "sglang-moe"
)

// Targets lists what Options.Target can be.
func Targets() []string { return []string{forTransformers, forVLLM, forVLLMMoE, forSGLangMoE} }

// The batch sizes of each kind of target. Above 64 a product's time grows in steps of a tile, so serving
// needs more than the powers of two. 2304 gives the sizes just past 2048 tiles that suit their extra wave.
// vLLM gives a step up to 8,192 tokens.
var (
	decodeBatches  = []int64{1, 16}
	servingBatches = []int64{
		1, 8, 16, 32, 64, 96, 128, 160, 192, 224, 256, 320, 384, 512, 640, 768, 1024, 1280, 1536, 2048, 2304, 3072, 4096, 8192,
	}
	engineBatches = []int64{1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096}
)

// conversion is the making of one shapes file.
type conversion struct {
	Options
	*config.File
	notes   []string
	kernels map[string]*manifest.Kernel // those loaded so far

	hasAllWeights bool
	declared      map[string]string // the checkpoint's act_quant for each format
}

// Shapes returns the shapes file for a config.json, a folder that holds one, or a name on the Hugging Face Hub.
func Shapes(ctx context.Context, path string, o Options) (File, error) {
	o.Target = strings.ToLower(strings.TrimSpace(o.Target))
	o.ActQuant = strings.ToLower(strings.TrimSpace(o.ActQuant))
	o.Head = strings.ToLower(strings.TrimSpace(o.Head))
	if o.Listed != nil {
		o.ActQuant = cmp.Or(o.Listed.ActQuant, o.ActQuant)
	}
	if err := o.check(); err != nil {
		return File{}, err
	}
	found, err := find(ctx, path, o.Revision)
	if err != nil {
		return File{}, err
	}
	open := config.Open
	if isGGUF(path) {
		open = o.openGGUF
	}
	saved, err := open(found.Folder)
	if err != nil {
		return File{}, err
	}
	c := &conversion{Options: o, File: saved, kernels: map[string]*manifest.Kernel{}, declared: map[string]string{}}
	c.hasAllWeights = found.HasAllWeights
	convert := c.linearShapes
	if o.forEngineMoE() {
		convert = c.engineShapes
	}
	text, err := convert(ctx)
	return File{Text: text, Notes: c.notes}, err
}

func (o Options) check() error {
	switch {
	case o.Target != "" && !slices.Contains(Targets(), o.Target):
		return input.Errorf("--for cannot be %q; %s", o.Target, input.Hint(o.Target, Targets()))
	case o.Ranks < 1:
		return input.Errorf("--tp must be at least 1")
	case o.ActQuant != "" && o.forEngineMoE():
		return input.Errorf("--act-quant does not go with --for %s, whose formats say how activations are rounded", o.Target)
	case !slices.Contains([]string{"", "int8", "fp8"}, o.Head):
		return input.Errorf("--head cannot be %q; it is int8 or fp8", o.Head)
	case o.Unfused && o.Target != "" && o.Target != forTransformers:
		return input.Errorf("--unfused does not go with --for %s, which fuses layers", o.Target)
	}
	return nil
}

func (o Options) forEngineMoE() bool { return o.Target == forVLLMMoE || o.Target == forSGLangMoE }

func (o Options) batches() []int64 {
	switch {
	case o.Batches != nil:
		return o.Batches
	case o.forEngineMoE():
		return engineBatches
	case o.Target != "":
		return o.Listed.batches()
	}
	return decodeBatches
}

func (c *conversion) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}

// errorf returns the user's mistake about one layer of the model.
func (c *conversion) errorf(layer, format string, args ...any) error {
	if c.Ranks > 1 {
		layer += fmt.Sprint(" with --tp ", c.Ranks)
	}
	return input.Errorf("%s: %s: %w", c.Path, layer, printable.Errorf(format, args...))
}
