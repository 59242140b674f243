package tuner

import (
	"context"
	"slices"

	"github.com/tuna-autotuner/tuna/paramstore"
)

// Suggester is an Evaluator that knows configs which a winner should not lose to, such as those in use today.
type Suggester interface {
	// Suggest returns whole configs. Those that the task does not allow are ignored.
	Suggest(ctx context.Context, t *Task) ([]Values, error)
}

// Comparer is an Evaluator that knows what would run without tuning. A winner's DefaultUS is then
// the time of the fastest of those configs, and not that of the task's Default.
type Comparer interface {
	// Untuned returns configs that Race takes, legal or not. It returns nil if the task's Default is what
	// would run, and an empty list if that is nothing which it can time.
	Untuned(ctx context.Context, t *Task) ([]Values, error)
}

func (p *problem) askWhatIsUntuned(ctx context.Context) ([]Values, error) {
	if p.Task.Untuned != nil {
		var trials []paramstore.Trial
		for _, t := range p.trials {
			trials = append(trials, t.Trial)
		}
		return p.Task.Untuned(trials), nil
	}
	if comparer, compares := p.card.Evaluator.(Comparer); compares {
		return comparer.Untuned(ctx, p.Task)
	}
	return nil, nil
}

// askForSuggestions has the search start from the evaluator's suggestions, once. Asking can mean making
// the problem's data, so it waits until something is about to be measured anyway.
func (p *problem) askForSuggestions(ctx context.Context) {
	suggester, suggests := p.card.Evaluator.(Suggester)
	if !suggests || p.asked {
		return
	}
	configs, err := suggester.Suggest(ctx, p.Task)
	if err != nil {
		return // the measuring meets it too, and deals with it
	}
	p.asked = true
	p.suggested = slices.DeleteFunc(configs, func(config Values) bool { return !p.allows(config) })
	for _, config := range p.suggested {
		if point := p.locate(config); point != nil {
			p.search.Start(point)
		}
	}
}
