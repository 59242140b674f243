package tuning

import (
	"context"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/tuner"
)

// minParallel is the fewest problems that are searched side by side, so that a card has configs
// to time while others compile.
const minParallel = 8

func (r *Run) startOnCards(ctx context.Context) error {
	devices, err := evaluate.Choose(r.GPU)
	if err != nil {
		return err
	}
	var cards []*evaluate.Card
	for _, d := range devices {
		card := evaluate.NewCard(d)
		if r.Server != 0 {
			card.Ignore(r.Server)
		}
		if err := r.checkIdle(ctx, card); err != nil {
			return err
		}
		cards = append(cards, card)
		r.Note("tuning on GPU %d: %s (sm_%d, %d SMs, %s)", d.Index, d.Name, d.Arch, d.SMs, d.UUID)
		sameKind := func(kind gpus.Spec) bool { return kind.Name == d.Name && kind.SMs == d.SMs }
		if !slices.ContainsFunc(r.Kinds, sameKind) {
			r.Kinds = append(r.Kinds, evaluate.Spec(d))
		}
	}
	if err := r.openBackend(ctx, cards); err != nil {
		return err
	}
	for _, card := range cards {
		runner := r.backend.NewRunner(card)
		r.runners = append(r.runners, runner)
		r.cards = append(r.cards, evaluate.ForTuner(card, runner))
	}
	r.Options.Parallel = max(minParallel, r.Options.Cores, 2*len(devices))
	r.fillCoresForPython()
	r.compileAhead()
	return r.predict()
}

// checkIdle refuses a card that other programs are loading. With --allow-busy it still measures
// them, since that is easiest before tuna adds its own load.
func (r *Run) checkIdle(ctx context.Context, card *evaluate.Card) error {
	d := card.Device
	load, err := card.SettledLoad(ctx)
	switch {
	case err != nil:
		return err
	case load.Unknown:
		r.Note("cannot tell whether another process is using GPU %d, since NVML does not answer", d.Index)
	case load.Busy && r.AllowBusy:
		r.Load = load
		r.Note("GPU %d is busy with %v; its times will be marked", d.Index, load)
	case load.Busy:
		return printable.Errorf("another process is using GPU %d (%s), which would disturb the times: %v; "+
			"pick another with --gpu, or pass --allow-busy", d.Index, d.Name, load)
	}
	return nil
}

// fillCoresForPython keeps twice as many configs compiling as there are cores. A Triton compilation takes
// from half a second to many, and a batch waits for its slowest, so fewer would leave cores idle.
func (r *Run) fillCoresForPython() {
	const largestBatch = 16 // beyond which a search wastes trials
	isCUDA := func(t *tuner.Task) bool { return t.Instance != nil && t.Instance.Kernel.Python == nil }
	if len(r.Tasks) == 0 || slices.ContainsFunc(r.Tasks, isCUDA) {
		return
	}
	ceilDiv := func(a, b int) int { return (a + b - 1) / b }
	// A last wave of only a few problems would have the machine to itself, so waves are made equal.
	waves := ceilDiv(len(r.Tasks), 2*r.Options.Parallel)
	r.Options.Parallel = ceilDiv(len(r.Tasks), waves)
	for _, task := range r.Tasks {
		task.Batch = min(ceilDiv(2*r.Options.Cores, r.Options.Parallel), largestBatch)
	}
}
