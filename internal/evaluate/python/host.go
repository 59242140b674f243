package python

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// host is the process that has imported one kernel's file, for one card or for a dry run. It is
// replaced when it dies, and decides who is to blame.
type host struct {
	kernel    *manifest.Kernel
	settings  loadRequest
	compilers *Compilers

	// Whoever has the card's turn may use the rest.
	card     *evaluate.Card
	process  process
	counted  bool // among the card's workers
	fresh    bool // the process has not yet finished a run
	cautious bool // this kernel's calls crash when their launches are skipped
	captures captures
}

func (h *host) startInTurn(ctx context.Context) (versions string, _ error) {
	if err := h.card.TakeTurn(ctx); err != nil {
		return "", err
	}
	defer h.card.EndTurn()
	return h.start(ctx)
}

func (h *host) start(ctx context.Context) (versions string, _ error) {
	h.count(true)
	defer func() { h.count(h.process.Running()) }()
	h.fresh = true
	return load(ctx, &h.process, h.kernel, h.settings)
}

func (h *host) count(running bool) {
	if h.settings.Purpose != toTime || running == h.counted {
		return
	}
	h.counted = running
	if running {
		h.card.AddWorkers(1)
	} else {
		h.card.AddWorkers(-1)
	}
}

func (h *host) stop() {
	h.process.Stop()
	h.count(false)
}

func (h *host) close() {
	_ = h.card.TakeTurn(context.Background()) // it fails only when the context ends
	defer h.card.EndTurn()
	h.stop()
}

func (h *host) release(key string) {
	_ = h.card.TakeTurn(context.Background()) // it fails only when the context ends
	defer h.card.EndTurn()
	if h.process.Running() {
		_, _ = h.send(context.Background(), setupTimeout, request{Key: key}) // a dead process holds nothing
	}
}

// send makes one request. Cancelling ctx kills the process. Its deadline does not: the process keeps
// that itself, between launches.
func (h *host) send(ctx context.Context, timeout time.Duration, r request) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	killer, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			kill()
		}
	})()
	answer, err := h.process.Call(killer, timeout, r)
	if err != nil || answer.Worn || answer.Fault == faultDead || answer.Fault == faultUncapturable {
		h.stop()
	}
	return answer, err
}

// open puts a problem on the device. Nothing that goes wrong here is a config's fault.
func (h *host) open(ctx context.Context, p *problem) (reply, error) {
	if !h.process.Running() {
		if _, err := h.start(ctx); err != nil {
			return reply{}, err
		}
	}
	answer, err := h.send(ctx, setupTimeout, request{Key: p.key, Open: p.open})
	if err != nil {
		return answer, fmt.Errorf("running setup and the reference: %w", err)
	}
	return answer, answer.err()
}

// run carries out a run. It has the launches that are missing compiled, and meanwhile leaves the card to others.
func (h *host) run(ctx context.Context, p *problem, run runRequest) (reply, error) {
	const mostPasses = 100
	var compiled []string
	run.MaxShared = p.in.GPU.MaxShared
	for range mostPasses {
		answer, err := h.runInTurn(ctx, p, run)
		if err != nil || answer.Fault != faultMissing {
			return answer, err
		}
		notPortable, err := h.compilers.compileAll(ctx, answer.Launches)
		if err != nil {
			return reply{}, err
		}
		run.CompileHere = append(run.CompileHere, notPortable...)
		for _, l := range answer.Launches {
			if slices.Contains(compiled, l.Key) { // the two processes do not share a cache
				run.CompileHere = append(run.CompileHere, l.Key)
			}
		}
		for _, l := range answer.Launches {
			compiled = append(compiled, l.Key)
		}
	}
	return reply{}, &plan.Rejection{Failure: plan.FailCompile, Detail: "every call needs a new Triton kernel"}
}

// runInTurn waits for the card. A crash, a hang or damaged memory may be the doing of an earlier
// config, or of a skipped launch, so it is a Rejection only if it happens again from a fresh start.
func (h *host) runInTurn(ctx context.Context, p *problem, run runRequest) (reply, error) {
	if err := h.card.TakeTurn(ctx); err != nil {
		return reply{}, err
	}
	defer h.card.EndTurn()
	if deadline, ok := ctx.Deadline(); ok {
		run.Deadline = float64(deadline.UnixMicro()) / 1e6
	}
	run.Cautious = h.cautious
	answer, err := h.runCapturing(ctx, p, run)
	if !isRejection(err) && !errors.Is(err, child.ErrKilled) {
		return answer, err
	}
	run.Cautious = true
	answer, err = h.runCapturing(ctx, p, run)
	h.cautious = h.cautious || answer.Fault == faultMissing
	answer.restarted = true
	return answer, err
}

// runCapturing falls back to events for each config that cannot be captured in a graph.
func (h *host) runCapturing(ctx context.Context, p *problem, run runRequest) (reply, error) {
	for {
		run.First = p.first
		run.ByEvents = byEvents(run.Configs, &p.captures, &h.captures)
		answer, err := h.runOnce(ctx, p, run)
		if answer.Fault == faultUncapturable {
			p.captures.addFailure(run.Configs[answer.Config])
			h.captures.addFailure(run.Configs[answer.Config])
			continue
		}
		if p.first == nil && answer.Ready {
			p.first = run.Configs[0]
		}
		p.captures.addReadings(answer.Readings)
		h.captures.addReadings(answer.Readings)
		return answer, err
	}
}

// runOnce opens the problem if the process does not have it.
func (h *host) runOnce(ctx context.Context, p *problem, run runRequest) (reply, error) {
	answer := reply{Fault: faultNotOpen}
	var err error
	if h.process.Running() {
		answer, err = h.send(ctx, h.timeout(run), request{Key: p.key, Run: &run})
	}
	if answer.Fault == faultNotOpen {
		if _, err := h.open(ctx, p); err != nil {
			return reply{}, err
		}
		answer, err = h.send(ctx, h.timeout(run), request{Key: p.key, Run: &run})
	}
	switch {
	case errors.Is(err, child.ErrTimeout):
		return answer, &plan.Rejection{Failure: plan.FailTimeout, Detail: "running: " + err.Error()}
	case errors.Is(err, child.ErrCrashed):
		return answer, &plan.Rejection{Failure: plan.FailRuntime, Detail: "running: " + err.Error()}
	case err != nil || answer.Fault == faultMissing:
		return answer, err
	case answer.Fault == faultDead:
		return answer, &plan.Rejection{Failure: plan.FailRuntime, Detail: answer.Detail}
	}
	h.fresh = h.fresh && answer.Fault != ""
	return answer, answer.err()
}

func (h *host) timeout(run runRequest) time.Duration {
	each := h.kernel.Python.Timeout
	if h.fresh {
		each *= 3 // libraries load, and Triton builds its launcher, at the first call
	}
	if run.Recheck {
		each *= time.Duration(1 + run.Rounds)
	}
	each += time.Duration(run.CheckSeconds * float64(time.Second))
	return each*time.Duration(len(run.Configs)) + compileTimeout*time.Duration(len(run.CompileHere))
}
