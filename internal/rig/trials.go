package rig

import (
	"context"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/worker"
	"github.com/tuna-autotuner/tuna/kernels"
)

const (
	screenRounds   = 3
	screenWindowUS = 300
	raceWindowUS   = 2000
	hopeless       = 1.4 // times the best
)

// Verify checks configs against the reference. With an error come the readings of the configs before it.
func (r *Rig) Verify(ctx context.Context, in *kernels.Instance, configs []rules.Values) ([]plan.Reading, error) {
	return r.each(ctx, in, configs, worker.Run{})
}

// Try verifies configs and screens them with a few samples, or only one if a config is clearly
// slower than bestUS. With an error come the readings of the configs before it.
func (r *Rig) Try(ctx context.Context, in *kernels.Instance, configs []rules.Values, bestUS float64) ([]plan.Reading, error) {
	return r.each(ctx, in, configs, worker.Run{Rounds: screenRounds, WindowUS: screenWindowUS, CutoffUS: hopeless * bestUS})
}

func (r *Rig) each(ctx context.Context, in *kernels.Instance, configs []rules.Values, run worker.Run) (readings []plan.Reading, err error) {
	linked := r.linkAll(ctx, in, configs)
	open, err := r.problem(ctx, in)
	if err != nil {
		return nil, err
	}
	for _, wait := range linked {
		reading, _, err := r.one(ctx, open, wait, run)
		if err != nil {
			return readings, err
		}
		readings = append(readings, reading)
	}
	return readings, nil
}

func (r *Rig) one(ctx context.Context, open *worker.Open, linked func() (plan.Plan, error), run worker.Run) (plan.Reading, worker.Reply, error) {
	p, err := linked()
	var reply worker.Reply
	if err == nil {
		run.Plans = []plan.Plan{p}
		if reply, err = r.run(ctx, open, &run); err == nil {
			return reply.Readings[0], reply, nil
		}
	}
	reading, err := asReading(err)
	return reading, reply, err
}

// RaceOptions says how many samples a race takes, and what else runs in it.
type RaceOptions struct {
	Rounds             int
	Cublas, Floor, Hot bool
}

// Race is the samples of a race, in microseconds per call.
type Race struct {
	Readings      []plan.Reading
	Cublas, Floor []float64   // nil where there is none
	Hot           [][]float64 // for each config, with its weights left in L2
	CPU           []float64   // for each config, the host's wait for a lone call; taken with Hot
	ClockShare    float64     // the SM clock during the race, as a share of the highest; 0 if unknown
	Flops, Bytes  float64
}

// Race verifies configs, times them and the yardsticks in turn, and verifies them again.
func (r *Rig) Race(ctx context.Context, in *kernels.Instance, configs []rules.Values, o RaceOptions) (Race, error) {
	linked := r.linkAll(ctx, in, configs)
	open, err := r.problem(ctx, in)
	if err != nil {
		return Race{}, err
	}
	n := len(configs)
	race := Race{Readings: make([]plan.Reading, n), Hot: make([][]float64, n), CPU: make([]float64, n), Flops: open.Setup.Flops}
	run := worker.Run{Rounds: max(o.Rounds, 1), WindowUS: raceWindowUS, Recheck: true, Cublas: o.Cublas, Floor: o.Floor, Hot: o.Hot}
	var places []int
	for i, wait := range linked {
		p, err := wait()
		if err == nil {
			run.Plans, places = append(run.Plans, p), append(places, i)
		} else if race.Readings[i], err = asReading(err); err != nil {
			return Race{}, err
		}
	}
	reply, err := r.run(ctx, open, &run)
	if crash, _ := asReading(err); crash.Failure != "" {
		// One of them brought the worker down. Each runs alone to show which, and the rest race again.
		for at, i := range slices.Backward(places) {
			alone, _, err := r.one(ctx, open, linked[i], worker.Run{Rounds: 1, WindowUS: raceWindowUS, Recheck: true})
			if err != nil {
				return Race{}, err
			} else if alone.Failure != "" {
				race.Readings[i], run.Plans, places = alone, slices.Delete(run.Plans, at, at+1), slices.Delete(places, at, at+1)
			}
		}
		reply, err = r.run(ctx, open, &run)
	}
	if err != nil {
		return Race{}, err
	}
	for at, i := range places {
		race.Readings[i], race.Hot[i], race.CPU[i] = reply.Readings[at], reply.Hot[at], reply.CPU[at]
	}
	race.Cublas, race.Floor, race.ClockShare, race.Bytes = reply.Cublas, reply.Floor, reply.ClockShare, reply.Bytes
	return race, nil
}
