package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/compile"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/replay"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/tuner"
)

// jobs returns this shard's part of the shapes file.
func (t *tuning) jobs() ([]shapes.Job, error) {
	file, err := t.loadShapes(t.common)
	if err != nil {
		return nil, err
	}
	for _, job := range file.Jobs {
		if err := job.Kernel.Runnable(); err != nil {
			return nil, err
		}
	}
	return shardOf(t, file.Jobs, func(j shapes.Job) string { return j.Kernel.Name + " " + j.Problem.String() }), nil
}

// tasksOf gives every job to each kind of card.
func tasksOf(jobs []shapes.Job, kinds []gpus.Spec, pool *compile.Pool) (tasks []*tuner.Task) {
	for _, job := range jobs {
		for _, kind := range kinds {
			task := tuner.NewTask(job.Kernel, job.Problem, job.Only, kind, pool.NVRTC.Version.String())
			task.About.Name, task.About.Count = job.Name, job.Count
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func (t *tuning) onCards(ctx context.Context) error {
	jobs, err := t.jobs()
	if err != nil {
		return err
	}
	devices, err := rig.Choose(t.gpu)
	if err != nil {
		return err
	}
	var archs []int
	for _, d := range devices {
		if d.Processes() > 0 && !t.allowBusy {
			return fmt.Errorf("another process is using GPU %d (%s), which would disturb the times; pick another with --gpu, or pass --allow-busy", d.Index, d.Name)
		}
		t.note("tuning on GPU %d: %s (sm_%d, %d SMs, %s)", d.Index, d.Name, d.Arch, d.SMs, d.UUID)
		if !slices.ContainsFunc(t.kinds, func(s gpus.Spec) bool { return s.Name == d.Name && s.SMs == d.SMs }) {
			t.kinds, archs = append(t.kinds, rig.Spec(d)), append(archs, d.Arch)
		}
	}
	pool, err := t.openPool(devices[0].Driver, archs...)
	if err != nil {
		return err
	}
	defer t.meter(pool)()
	var cards []tuner.Card
	for _, d := range devices {
		r := rig.New(d, pool)
		defer r.Close()
		cards = append(cards, tuner.Card{Evaluator: rigged{r}, GPU: rig.Spec(d), UUID: d.UUID, Driver: d.DriverRelease()})
	}
	t.options.Parallel = max(8, t.options.Cores, 2*len(cards))
	return t.tune(ctx, cards, tasksOf(jobs, t.kinds, pool))
}

// rigged is a card as the tuner's evaluator.
type rigged struct{ *rig.Rig }

func (r rigged) Try(ctx context.Context, t *tuner.Task, configs []rules.Values, bestUS float64) ([]plan.Reading, error) {
	return r.Rig.Try(ctx, t.Instance, configs, bestUS)
}

func (r rigged) Race(ctx context.Context, t *tuner.Task, configs []rules.Values, rounds int) (tuner.Heat, error) {
	race, err := r.Rig.Race(ctx, t.Instance, configs, rig.RaceOptions{Rounds: rounds, Cublas: true})
	return tuner.Heat{Readings: race.Readings, Cublas: race.Cublas, Flops: race.Flops, Bytes: race.Bytes}, err
}

func (r rigged) Release(t *tuner.Task) { r.Rig.Release(t.Instance) }

func (t *tuning) fromRecordings(ctx context.Context) error {
	recordings, err := t.recordings()
	if err != nil {
		return err
	}
	recordings = shardOf(t, recordings, func(r *replay.Recording) string { return r.GPU.Name + " " + r.Kernel + " " + r.Problem.String() })
	t.note("replaying %s: these times are recorded, not measured here", t.replay)
	var tasks []*tuner.Task
	for _, r := range recordings {
		if tasks = append(tasks, r.Task()); r.CutShort {
			t.note("%s is cut short; using the results before the cut", r.Path)
		}
	}
	t.options.Parallel = 1 // there is no compile to overlap, and each problem can learn from all before it
	cards := replay.Cards(recordings)
	for _, card := range cards {
		t.kinds = append(t.kinds, card.GPU)
	}
	return t.tune(ctx, cards, tasks)
}

// recordings returns those that --gpu, --shapes and --set select.
func (t *tuning) recordings() ([]*replay.Recording, error) {
	recordings, err := replay.Load(t.replay)
	if err == nil {
		recordings, err = replay.OnGPU(recordings, t.gpu)
	}
	if t.shapes == "" || err != nil {
		for i := 0; i < len(t.sets) && err == nil; i++ {
			recordings, err = replay.Set(recordings, t.sets[i])
		}
		return recordings, err
	}
	file, err := t.loadShapes(t.common)
	if err != nil {
		return nil, err
	}
	recordings, missing := replay.ForJobs(recordings, file.Jobs)
	if len(recordings) == 0 {
		return nil, input.Errorf("%s records none of the problems of %s", t.replay, t.shapes)
	} else if missing > 0 {
		t.note("%d of the %d problems of %s have no recording, and are left out", missing, len(file.Jobs), t.shapes)
	}
	return recordings, nil
}
