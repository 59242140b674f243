package tuner

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/paramstore"
)

func TestTheStoreSaysWhyASearchEnded(t *testing.T) {
	f, task := newFixture(t), grid(1, 40, 40, 10)
	for _, step := range []struct {
		trials int
		want   paramstore.Ending
	}{
		{trials: 12, want: paramstore.OutOfTrials},
		{trials: 0, want: paramstore.Converged},
		{trials: 12, want: paramstore.Converged}, // which tries nothing
	} {
		f.tune(&script{us: bowl}, Options{Trials: step.trials}, task)
		if got := f.stored(task).Ended; got != step.want {
			t.Errorf("with %d trials it ended %q, not %q", step.trials, got, step.want)
		}
	}

	small := grid(2, 3, 2, 2)
	f.tune(&script{us: bowl}, Options{}, small)
	if got := f.stored(small).Ended; got != paramstore.Exhausted {
		t.Errorf("a small space ended %q", got)
	}
}

func TestTheStoreKeepsAnErrorUntilTheNextSearch(t *testing.T) {
	f, task, tooLarge := newFixture(t), grid(1, 9), errors.New("it needs 9 bytes, and 4 are free")
	f.tune(&script{us: valley(4), err: errorIf(tooLarge, func(call) bool { return true })}, Options{}, task)
	if got := f.stored(task).Error; got != tooLarge.Error() {
		t.Errorf("the stored error is %q", got)
	}
	f.wins(f.tune(&script{us: valley(4)}, Options{}, task), 4)
	if got := f.stored(task).Error; got != "" {
		t.Errorf("a tuned problem still has the error %q", got)
	}
}

func TestASearchThatTheDeadlineCutsIsOutOfTime(t *testing.T) {
	run := tuneCompiledWith(t, Options{Cores: 1}, true, 1, func(_ *slowCompiler, o *Options) {
		o.Deadline = time.Now().Add(10 * time.Second)
	})
	if run.ended != paramstore.OutOfTime {
		t.Errorf("it ended %q after %d trials", run.ended, run.Trials)
	}
}

func TestAProblemRemembersEveryModelThatUsesIt(t *testing.T) {
	f := newFixture(t)
	var uses []paramstore.Use
	for _, model := range []string{"mistral", "mixtral"} {
		task := grid(1, 8, 8, 2)
		task.About.Uses = []paramstore.Use{{Model: paramstore.Model{Name: model}, Layer: "qkv", Count: 32}}
		uses = append(uses, task.About.Uses...)
		f.tune(&script{us: bowl}, Options{Trials: 8}, task)
		if got := f.stored(task).Uses; !slices.Equal(got, uses) {
			t.Errorf("after %s the uses are %v", model, got)
		}
	}
}
