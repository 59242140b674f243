package tuning

import (
	"github.com/tuna-autotuner/tuna/internal/evaluate/replay"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func (r *Run) startReplay() error {
	recordings, err := r.selectRecordings()
	if err != nil {
		return err
	}
	recordings = shareOf(r.Shard, recordings, func(rec *replay.Recording) string {
		return rec.GPU.Name + " " + rec.Kernel + " " + rec.Problem.String()
	})
	r.Note("replaying %s: these times are recorded, not measured here", r.Replay)
	for _, recording := range recordings {
		r.Tasks = append(r.Tasks, recording.Task())
		if recording.CutShort {
			r.Note("%s is cut short; using the results before the cut", recording.Path)
		}
	}
	r.cards = replay.Cards(recordings)
	for _, card := range r.cards {
		r.Kinds = append(r.Kinds, card.GPU)
	}
	// There is no compile to overlap, and each problem can learn from all before it.
	r.Options.Parallel = 1
	return nil
}

// selectRecordings returns those that --gpu, --shapes and --set select.
func (r *Run) selectRecordings() ([]*replay.Recording, error) {
	recordings, err := replay.Load(r.Replay)
	if err != nil {
		return nil, err
	}
	recordings, err = replay.OnGPU(recordings, r.GPU)
	if err != nil {
		return nil, err
	}
	if r.Shapes != nil {
		return r.recordingsOfShapes(recordings)
	}
	for _, set := range r.Sets {
		recordings, err = replay.Set(recordings, set)
		if err != nil {
			return nil, err
		}
	}
	return recordings, nil
}

func (r *Run) recordingsOfShapes(all []*replay.Recording) ([]*replay.Recording, error) {
	found, missing := replay.ForJobs(all, r.Shapes.Jobs)
	if len(found) == 0 {
		return nil, input.Errorf("%s records none of the problems of %s", r.Replay, r.ShapesPath)
	}
	if missing > 0 {
		r.Note("%d of the %d problems of %s have no recording, and are left out", missing, len(r.Shapes.Jobs), r.ShapesPath)
	}
	return found, nil
}
