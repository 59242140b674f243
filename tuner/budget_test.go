package tuner

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/search"
)

// batches returns a task for each batch size, of one family.
func batches(sizes ...int) (tasks []*Task) {
	known := &rules.Rules{Dimensions: []rules.Dimension{{Name: "m"}}}
	for _, m := range sizes {
		task := grid(m, 16, 16, 16)
		task.About.Rules, task.Family = known, "layer"
		tasks = append(tasks, task)
	}
	return tasks
}

func TestDeadline_EachBatchSizeCountsAlikeAndDecodingComesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks := batches(512, 1024, 1)
		s := &script{takes: func(call) time.Duration { return 10 * time.Millisecond }}
		s.us = func(c call) float64 { return bowl(c) * float64(c.task.About.Values["m"].(int64)) / 1000 }
		results := newFixture(t).tuneOn(s.cards(), Options{Deadline: time.Now().Add(5 * time.Second), Trials: 1000}, tasks...)
		// The largest batch goes before the middle one, which can then take its answers.
		if first := []*Task{s.tries[0].task, s.tries[1].task, s.tries[2].task}; !slices.Equal(first, []*Task{tasks[2], tasks[1], tasks[0]}) {
			t.Errorf("they began with %v, %v and %v", first[0].About.Values, first[1].About.Values, first[2].About.Values)
		}
		if results[2].Trials < results[1].Trials {
			t.Errorf("decoding got %d trials, and prefill %d", results[2].Trials, results[1].Trials)
		}
	})
}

func TestDeadline_AResumedFamilyOpensItsLargestBatchFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, tasks := newFixture(t), batches(512, 1024)
		l.tune(&script{us: bowl}, Options{Trials: 8}, tasks[1])
		s := &script{us: bowl, takes: func(call) time.Duration { return 10 * time.Millisecond }}
		results := l.tuneOn(s.cards(), Options{Deadline: time.Now().Add(5 * time.Second)}, tasks...)
		if s.tries[0].task != tasks[1] || results[0].Winner == nil {
			t.Errorf("it began with %v, and gave %+v", s.tries[0].task.About.Values, results[0])
		}
	})
}

func TestThePredictedConfigIsTheFirstTrial(t *testing.T) {
	l, task, s := newFixture(t), grid(1, 30), &script{us: valley(17)}
	task.Predict = func(*search.Space) []Values { return []Values{{"x": int64(17)}, {"x": int64(9)}} }
	l.wins(l.tune(s, Options{Trials: 1}, task), 17)
	l.tune(s, Options{Trials: 3}, task)
	if !slices.Equal(s.tried(), []int{17, 9, 0}) {
		t.Errorf("it tried %v", s.tried())
	}
}
