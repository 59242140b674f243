package compare

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/cache"
	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

const (
	// ofPrefill stands among the batch sizes for the one long prompt.
	ofPrefill = 0
	// longestCall allows for a download and a long tune.
	longestCall = 24 * time.Hour
)

// side is an engine in a process of tuna_autotuner/compare/contender.py, and what has been measured of it.
type side struct {
	Request
	withTuna bool
	python   string
	process  child.Process[any, interpreter.Reply]

	started   started
	samplesMS map[int64][]float64 // by batch size
	ranks     []place
}

// started is what an engine says once it is ready.
type started struct {
	Version         string
	Seconds         float64
	Longest         int64 // tokens in a sequence
	Notes           []string
	WeightBytes     float64 `json:"weight_bytes"`
	CheckpointBytes float64 `json:"checkpoint_bytes"`
	FreeBytes       float64 `json:"free_bytes"`
	ReservedBytes   float64 `json:"reserved_bytes"`
}

func newSide(r Request, python *interpreter.Interpreter, withTuna bool) *side {
	s := &side{Request: r, withTuna: withTuna, python: python.Path, samplesMS: map[int64][]float64{}}
	// With one cache for both, the side that starts first would compile vLLM's Triton kernels for the other.
	kernels := filepath.Join(cache.Path(), "compare", strings.ReplaceAll(s.String(), " ", "-"))
	s.process.Program = python.Program("contender", "TRITON_CACHE_DIR="+kernels)
	return s
}

func (s *side) String() string {
	if s.withTuna {
		return s.Engine + " with tuna"
	}
	return s.Engine + " without tuna"
}

func (s *side) ask(ctx context.Context, step string, arguments map[string]any, result any) error {
	reply, err := s.process.Call(ctx, longestCall, map[string]any{"do": step, "with": arguments})
	switch {
	case err != nil:
		return printable.Errorf("%s: %w", s.String(), err)
	case reply.Fault == "unable":
		return input.Errorf("%s cannot run %s: %s; TUNA_PYTHON names another Python, and --engine another engine",
			s.python, s.Engine, reply.Detail)
	case reply.Fault == "input":
		return input.Errorf("%s: %s", s.String(), reply.Detail)
	case reply.Fault != "":
		return printable.Errorf("%s: %s", s.String(), reply.Detail)
	}
	return json.Unmarshal(reply.Result, result)
}

func (s *side) start(ctx context.Context) error {
	const cacheBlock = 16 // an engine caches whole blocks of tokens, and keeps a few spare
	batch := slices.Max(s.Batches)
	s.Note("starting %s", s.String())
	err := s.ask(ctx, "start", map[string]any{
		"engine": s.Engine, "model": s.Model, "revision": s.Revision, "with_tuna": s.withTuna, "options": s.Options,
		"batch": batch, "tokens": prefillTokens + cacheBlock,
		"cached_tokens": max(batch*(promptTokens+newTokens+2*cacheBlock), 2*prefillTokens),
	}, &s.started)
	for _, note := range s.started.Notes {
		s.Note("  %s", note)
	}
	if err == nil && s.started.Longest < promptTokens+newTokens {
		return input.Errorf("%s takes %d tokens at most, and decoding is timed on %d", s.Model, s.started.Longest, promptTokens+newTokens)
	}
	return err
}

// leavesRoom reports whether the other side fits beside this one, with its weights as the checkpoint has them.
func (s *side) leavesRoom() bool {
	const (
		margin       = 1.15
		contextBytes = 1 << 30 // the driver's and the libraries' own
	)
	besidesWeights := contextBytes + max(s.started.ReservedBytes-s.started.WeightBytes, 0)
	return s.started.FreeBytes > margin*(max(s.started.CheckpointBytes, s.started.WeightBytes)+besidesWeights)
}

func (s *side) prefillTokens() int64 { return min(prefillTokens, s.started.Longest-1) }

func (s *side) generateMS(ctx context.Context, batch, prompt, generated int64) (float64, error) {
	var seconds float64
	err := s.ask(ctx, "time", map[string]any{"batch": batch, "prompt_tokens": prompt, "new_tokens": generated}, &seconds)
	return 1000 * seconds, err
}

func (s *side) sample(ctx context.Context, batch int64, counts bool) error {
	ms, err := s.stepMS(ctx, batch)
	if counts {
		s.samplesMS[batch] = append(s.samplesMS[batch], ms)
	}
	return err
}

// stepMS times the prefill, or else a decoding step. The first new token comes with the prompt's prefill, so it is taken off.
func (s *side) stepMS(ctx context.Context, batch int64) (float64, error) {
	if batch == ofPrefill {
		return s.generateMS(ctx, 1, s.prefillTokens(), 1)
	}
	whole, err := s.generateMS(ctx, batch, promptTokens, newTokens)
	if err != nil {
		return 0, err
	}
	first, err := s.generateMS(ctx, batch, promptTokens, 1)
	return (whole - first) / (newTokens - 1), err
}

// rankText runs a short prompt, which takes decoding's kernels, and a long one, which takes those of a prefill.
func (s *side) rankText(ctx context.Context) error {
	for _, tokens := range []int64{shortPrompt, min(longPrompt, s.started.Longest-1)} {
		var places []place
		arguments := map[string]any{"text": cmp.Or(s.Text, builtinText), "tokens": tokens, "count": likeliest}
		if err := s.ask(ctx, "rank", arguments, &places); err != nil {
			return err
		}
		s.ranks = append(s.ranks, places...)
	}
	return nil
}
