package stored

import (
	"github.com/tuna-autotuner/tuna/internal/prior"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// Lessons returns what a prior can learn from: each problem's sound trials or, where there are none, its winner.
func (s *Selection) Lessons() ([]prior.Tuned, error) {
	var lessons []prior.Tuned
	for _, p := range s.Tuned {
		kernel, err := s.Kernels.Load(p)
		if err != nil {
			return nil, printable.Errorf("learning needs the manifest of %s (--kernel chooses another): %w", p.Key.Kernel, err)
		}
		in, err := kernel.Bind(p.Values, p.GPU)
		if err != nil {
			continue // the manifest no longer takes this problem
		}
		trials, err := s.Trials(p.Key)
		if err != nil {
			return nil, err
		}
		if len(trials) == 0 && p.Winner != nil {
			trials = []paramstore.Trial{{Config: p.Winner.Config, TimeUS: p.Winner.TimeUS}}
		}
		lesson := prior.Tuned{Instance: in}
		for _, t := range trials {
			t.Config, err = kernel.Rules.Legal(p.Values, p.GPU, t.Config)
			if err == nil && t.Failure == "" && !t.Busy && t.TimeUS > 0 {
				lesson.Trials = append(lesson.Trials, t)
			}
		}
		if lesson.Trials != nil {
			lessons = append(lessons, lesson)
		}
	}
	return lessons, nil
}
