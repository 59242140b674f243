package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// problem is what must be known of an instance to put it on the device again, after a crash.
type problem struct {
	in    *manifest.Instance
	key   string
	open  *openRequest
	flops float64

	preparing sync.Mutex
	prepared  bool
	refusal   error // why it can never be prepared
	bytes     float64
	baselines []evaluate.Baseline // nil if the file has no function to name them
	byDefault bool                // the file has no reference
	note      string              // what a reader of its results should know
	verified  sync.Map            // configs that have passed, and so are compiled, by their text

	// Whoever has the card's turn may use these.
	first    values // the config that showed what a call writes
	captures captures
}

func newProblem(in *manifest.Instance) (*problem, error) {
	setup, err := in.PythonSetup()
	if err != nil {
		return nil, err
	}
	source := in.Kernel.Python
	open := &openRequest{
		Method:     evaluate.TheMethod,
		Problem:    values(setup.Problem),
		Tolerances: setup.Tolerances,
		Bytes:      setup.Bytes,
		BytesIn:    setup.BytesIn,
		Cold:       source.Cold,
		Writes:     source.Writes,
	}
	return &problem{in: in, key: fmt.Sprintf("%p %v", in, in.Problem), open: open, flops: setup.Flops}, nil
}

// check refuses a config that is illegal, unless it is one of the file's baselines.
func (p *problem) check(config rules.Values) error {
	isBaseline := slices.ContainsFunc(p.baselines, func(b evaluate.Baseline) bool { return b.Config.String() == config.String() })
	if broken := p.in.Check(config); broken != nil && !isBaseline {
		return &plan.Rejection{Failure: plan.FailInvalid, Detail: broken.Error()}
	}
	return nil
}

// isNew reports whether a config has yet to pass, and so may not compile.
func (p *problem) isNew(config rules.Values) bool {
	_, known := p.verified.Load(config.String())
	return !known
}

// prepare opens a problem for the first time, and settles what its right answer is.
func (p *problem) prepare(ctx context.Context, h *host) error {
	p.preparing.Lock()
	defer p.preparing.Unlock()
	if p.prepared || p.refusal != nil {
		return p.refusal
	}
	answer, err := p.openInTurn(ctx, h)
	if answer.Fault == faultDead { // it would crash again, and cost a new process each time
		err = input.Errorf("%w", err)
	}
	if err == nil && !answer.Ready {
		err = p.findFirst(ctx, h, answer.HasReference)
	}
	if input.IsMistake(err) || errors.Is(err, errNoAnswer) {
		p.refusal = err
	}
	if err != nil {
		return err
	}
	if answer.Baselines != nil {
		p.baselines = []evaluate.Baseline{}
	}
	p.byDefault = !answer.HasReference
	for _, b := range answer.Baselines {
		p.baselines = append(p.baselines, evaluate.Baseline{Name: b.Name, Config: b.Config})
	}
	p.bytes = answer.Bytes
	p.prepared = true
	return nil
}

func (p *problem) openInTurn(ctx context.Context, h *host) (reply, error) {
	if err := h.card.TakeTurn(ctx); err != nil {
		return reply{}, err
	}
	defer h.card.EndTurn()
	return h.open(ctx, p)
}

var errNoAnswer = errors.New("the file has no reference, and no config that was tried in its place ran")

// findFirst runs the default config, or if that fails on this card the first of a fixed sample that
// does not. The sample is fixed so that tune, verify and bench all take the same answer as right.
func (p *problem) findFirst(ctx context.Context, h *host, hasReference bool) error {
	const mostRestarts = 3
	var defaultFailure error
	restarts := 0
	for config := range p.candidates {
		answer, err := h.run(ctx, p, runRequest{Configs: []values{values(config)}})
		if answer.restarted {
			restarts++
		}
		if err == nil {
			err = answer.Readings[0].rejection()
		}
		if err == nil && defaultFailure != nil && !hasReference {
			p.note = fmt.Sprintf("the default config cannot run, so the right answer is taken from %v", config)
		}
		if !isRejection(err) {
			return err
		}
		defaultFailure = cmp.Or(defaultFailure, err)
		if restarts == mostRestarts {
			break
		}
	}
	if hasReference {
		return nil // each config can still be judged, and fail in its own words
	}
	return fmt.Errorf("%w; the default config: %s", errNoAnswer, defaultFailure.Error())
}

func (p *problem) candidates(yield func(rules.Values) bool) {
	const sampled = 32
	if !yield(p.in.Default) {
		return
	}
	space, err := p.in.Space(nil)
	if err != nil {
		return
	}
	seen := map[string]bool{p.in.Default.String(): true}
	random := rand.New(rand.NewPCG(1, 1))
	for range sampled {
		point := space.Sample(random)
		if point == nil {
			return
		}
		config := rules.Values(space.Config(point))
		if !seen[config.String()] && !yield(config) {
			return
		}
		seen[config.String()] = true
	}
}
