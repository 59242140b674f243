package tuning

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/dryrun"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func (r *Run) startDryRun(ctx context.Context) error {
	for word := range strings.SplitSeq(r.GPU, ",") {
		kinds, err := kindsNamed(word)
		if err != nil {
			return err
		}
		for _, kind := range kinds {
			if !slices.Contains(r.Kinds, kind) {
				r.Kinds = append(r.Kinds, kind)
			}
		}
	}
	for _, kind := range r.Kinds {
		r.Note("compiling for %s (sm_%d); nothing is run or stored", kind.Name, kind.Arch)
	}
	return r.openBackend(ctx, nil)
}

// kindsNamed returns the kinds of card that one word of --gpu names. A card that is present comes
// before the table of known ones, since its limits are its own.
func kindsNamed(word string) ([]gpus.Spec, error) {
	if devices, err := evaluate.Choose(word); err == nil {
		var kinds []gpus.Spec
		for _, d := range devices {
			kinds = append(kinds, evaluate.Spec(d))
		}
		return kinds, nil
	}
	if known, ok := gpus.Find(word); ok {
		return []gpus.Spec{known}, nil
	}
	hint := input.Hint(word, gpus.ShortNames())
	if word == "" {
		return nil, input.Errorf("no GPU is present, so --dry-run needs --gpu NAME; %s", hint)
	}
	return nil, input.Errorf("the GPU %q is neither present nor known; %s", word, hint)
}

// Compile is a dry run: it compiles a few configs of every task, and returns a result for each.
// The end of the budget is no error.
func (r *Run) Compile(ctx context.Context) ([]dryrun.Result, error) {
	if r.Budget > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.Options.Deadline)
		defer cancel()
	}
	evaluator := dryrun.Evaluator{Backend: r.backend, Cores: r.Options.Cores}
	results := make([]dryrun.Result, len(r.Tasks))
	var noting sync.Mutex
	var group errgroup.Group
	group.SetLimit(r.Options.Cores)
	for i, task := range r.Tasks {
		group.Go(func() error {
			results[i] = dryrun.Sample(ctx, evaluator, task, r.Options)
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			noting.Lock()
			defer noting.Unlock()
			r.Note("%s: %d compiled", r.Name(task), results[i].Compiled)
			return nil
		})
	}
	return results, group.Wait()
}
