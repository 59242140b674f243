package tuner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// Arbiter is an Evaluator that can compare two configs with each other.
type Arbiter interface {
	Agree(ctx context.Context, t *Task, a, b Values) (bool, error)
}

// checkConsensus stops a problem with no reference whose default config may itself be the wrong one:
// as many configs agree on another answer as on the default's. Nothing can then say which is right.
func (p *problem) checkConsensus(ctx context.Context) error {
	arbiter, arbitrates := p.card.Evaluator.(Arbiter)
	dissenters := p.largestDissent()
	if !arbitrates || len(dissenters) < max(2, len(p.eligible())) {
		return nil
	}
	agree, err := arbiter.Agree(ctx, p.Task, dissenters[0], dissenters[1])
	if err != nil || !agree {
		return err
	}
	dissent := fmt.Sprintf("%d configs, such as %v and %v, agree with each other", len(dissenters), dissenters[0], dissenters[1])
	doubt := printable.Errorf("%s and not with the default config, which may be the wrong one; give the kernel a reference", dissent)
	if p.Task.Recorded() != nil {
		doubt = input.Errorf("%s and not with the program's own, so its results depend on the config", dissent)
	}
	if w := p.storedWinner; w != nil {
		p.record(w.Config, Reading{Failure: FailWrong, Detail: doubt.Error()}, false)
	}
	p.Winner = nil
	return doubt
}

// largestDissent returns the most configs that are all equally far from the default's answer, as those that agree must be.
func (p *problem) largestDissent() (largest []Values) {
	byError := map[string][]Values{}
	for _, t := range p.trials {
		if !dissents(t.Trial) {
			continue
		}
		distance := fmt.Sprintf("%.2g", t.RelError)
		byError[distance] = append(byError[distance], t.Config)
		if len(byError[distance]) > len(largest) {
			largest = byError[distance]
		}
	}
	return largest
}

func dissents(t paramstore.Trial) bool {
	return t.Failure == FailWrong && strings.Contains(t.Detail, plan.NoReference)
}

// defaultHasChangedSides reports whether today's default config is one that differed from an earlier
// default. The configs that failed with it then deserve another try.
func (p *problem) defaultHasChangedSides(stored []paramstore.Trial) bool {
	return slices.ContainsFunc(stored, func(t paramstore.Trial) bool { return dissents(t) && t.Config.String() == p.Task.Default.String() })
}
