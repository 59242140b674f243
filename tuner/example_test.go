package tuner_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"

	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

// costModel is an evaluator that works times out. A real one would run each config and time it.
type costModel struct{}

func (costModel) read(config tuner.Values, samples int) tuner.Reading {
	tile := float64(config["tile"].(int64))
	if tile > 128 {
		return tuner.Reading{Failure: tuner.FailRuntime, Detail: "the tile does not fit"}
	}
	var r tuner.Reading
	for range samples {
		r.Samples = append(r.Samples, 10+math.Abs(tile-64))
	}
	return r
}

func (m costModel) Try(_ context.Context, _ *tuner.Task, configs []tuner.Values, _ float64) ([]tuner.Reading, error) {
	var readings []tuner.Reading
	for _, config := range configs {
		readings = append(readings, m.read(config, 1))
	}
	return readings, nil
}

func (m costModel) Race(_ context.Context, _ *tuner.Task, configs []tuner.Values, rounds int) (tuner.Rounds, error) {
	var batch tuner.Rounds
	for _, config := range configs {
		batch.Readings = append(batch.Readings, m.read(config, rounds))
	}
	return batch, nil
}

func (costModel) Busy() bool { return false }

func (costModel) Release(*tuner.Task) {}

// A program can tune anything that it can time, by implementing Evaluator.
func ExampleRun() {
	folder, err := os.MkdirTemp("", "tuna")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(folder)
	store, err := paramstore.Open(filepath.Join(folder, "tuna.db"), paramstore.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	gpu := tuner.GPU{Name: "cost model"}
	problem := tuner.Values{"n": int64(4096)}
	tile := search.Param{Name: "tile", Values: []any{int64(16), int64(32), int64(64), int64(128), int64(256)}}
	task := &tuner.Task{
		About: paramstore.Problem{Key: parammap.NewKey(gpu, "copy", problem, false), GPU: gpu, Values: problem},
		Space: func() (*search.Space, error) { return search.NewSpace([]search.Param{tile}, nil), nil },
		Legal: func(tuner.Values) bool { return true },
	}
	cards := []tuner.Card{{Evaluator: costModel{}, GPU: gpu}}
	results, err := tuner.Run(context.Background(), store, cards, []*tuner.Task{task}, tuner.Options{Strategy: "auto"})
	if err != nil {
		log.Panic(err)
	}
	r := results[0]
	fmt.Printf("%v wins at %g µs; %d of %d configs failed\n", r.Winner.Config, r.Winner.TimeUS, r.Failed, r.Trials)
	// Output: tile=64 wins at 10 µs; 1 of 5 configs failed
}
