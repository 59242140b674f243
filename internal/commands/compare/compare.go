// Package compare does the work of `tuna compare`: it runs a model in an engine as that is, and in the same engine with
// tuna. Each side has a process, and they take turns, so that a drifting clock slows both alike.
package compare

import (
	"context"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/spec/stats"
)

// The lengths of what is timed, in tokens.
const (
	promptTokens  = 128
	newTokens     = 64
	prefillTokens = 2048
)

// Engines lists what Request.Engine can be, the default first.
func Engines() []string { return []string{"vllm", "transformers"} }

// Request says what to compare.
type Request struct {
	Model    string // a folder, or a name on the Hugging Face Hub
	Revision string
	Engine   string
	Options  map[string]any // the engine's own keywords, for both sides
	Batches  []int64        // of decoding
	Rounds   int
	Text     string // on which the answers are compared; "" for the built-in one

	// Note is told what a user should know along the way.
	Note func(format string, args ...any)
}

// Pair is one figure of each side.
type Pair struct {
	Engine float64 `json:"engine"`
	Tuna   float64 `json:"tuna"`
}

// Step is the median time of a decoding step at one batch size, or of the prefill of some tokens.
type Step struct {
	Size int64 `json:"size"`
	Pair
}

// Result is a whole comparison.
type Result struct {
	Model       string  `json:"model"`
	Engine      string  `json:"engine"`
	Version     string  `json:"engine_version"`
	GPU         string  `json:"gpu"`
	InTurns     bool    `json:"in_turns"` // false if the card could hold only one side at a time
	StartUpS    Pair    `json:"start_up_s"`
	DecodeMS    []Step  `json:"decode_ms"`
	PrefillMS   Step    `json:"prefill_ms"`
	WeightBytes Pair    `json:"weight_bytes"`
	Quality     Quality `json:"quality"`
}

// Run starts tuna's side first. A first start then tunes on an empty card, and what tuna refuses costs no other start.
func Run(ctx context.Context, r Request) (Result, error) {
	gpu, err := r.checkCard(ctx)
	if err != nil {
		return Result{}, err
	}
	python, err := interpreter.Find("tuna compare", r.Engine)
	if err != nil {
		return Result{}, err
	}
	tuna, engine := newSide(r, python, true), newSide(r, python, false)
	defer tuna.process.Stop()
	defer engine.process.Stop()

	if err := tuna.start(ctx); err != nil {
		return Result{}, err
	}
	inTurns := tuna.leavesRoom()
	together := []*side{engine, tuna}
	if !inTurns {
		r.Note("the card cannot hold both sides, so they are timed one after the other")
		if err := r.measure(ctx, tuna); err != nil {
			return Result{}, err
		}
		tuna.process.Stop()
		together = []*side{engine}
	}
	if err := engine.start(ctx); err != nil {
		return Result{}, err
	}
	if err := r.measure(ctx, together...); err != nil {
		return Result{}, err
	}
	result := r.result(engine, tuna)
	result.GPU, result.InTurns = gpu, inTurns
	return result, nil
}

// checkCard returns the name of the card that an engine will take.
func (r Request) checkCard(ctx context.Context) (string, error) {
	devices, err := evaluate.Choose("")
	if err != nil {
		return "", err
	}
	load, err := evaluate.NewCard(devices[0]).SettledLoad(ctx)
	if load.Busy {
		r.Note("GPU %d is busy with %v, which will disturb the times", devices[0].Index, load)
	}
	return devices[0].Name, err
}

// measure does not count its first round, in which an engine compiles for sizes that are new to it.
func (r Request) measure(ctx context.Context, sides ...*side) error {
	for round := range r.Rounds + 1 {
		r.Note("timing: round %d of %d", round+1, r.Rounds+1)
		for _, batch := range append(slices.Clone(r.Batches), ofPrefill) {
			for _, s := range sides {
				if err := s.sample(ctx, batch, round > 0); err != nil {
					return err
				}
			}
		}
	}
	for _, s := range sides {
		if err := s.rankText(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r Request) result(engine, tuna *side) Result {
	medians := func(batch int64) Pair {
		return Pair{Engine: stats.Median(engine.samplesMS[batch]), Tuna: stats.Median(tuna.samplesMS[batch])}
	}
	result := Result{
		Model:       r.Model,
		Engine:      r.Engine,
		Version:     engine.started.Version,
		StartUpS:    Pair{Engine: engine.started.Seconds, Tuna: tuna.started.Seconds},
		PrefillMS:   Step{Size: engine.prefillTokens(), Pair: medians(ofPrefill)},
		WeightBytes: Pair{Engine: engine.started.WeightBytes, Tuna: tuna.started.WeightBytes},
		Quality:     compareRanks(engine.ranks, tuna.ranks),
	}
	for _, batch := range r.Batches {
		result.DecodeMS = append(result.DecodeMS, Step{Size: batch, Pair: medians(batch)})
	}
	return result
}
