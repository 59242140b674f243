package runner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// Here HABIT changes the answer by design. The reference is `wrong` for every habit but the default,
// so `wrong` is right, `good` is right by the problem's own answer, and `off_by_one` is right by neither.
const followsHabit = `
parameters:
  HABIT: {values: [good, wrong, off_by_one], changes_answer: true}
reference:
  - entry: scripted
    template: ['"good" if HABIT == "good" else "wrong"']
    grid: 1
    block: 128
    args: [x, {buffer: target}, index, total, null, null, {i64: n}, {i64: 1}]
`

func TestTheReferenceFollowsAParameter(t *testing.T) {
	for name, answer := range map[string]string{
		"in the output": `let: {target: '"y"'}`,
		"in a buffer of its own": `let: {target: '"exact"'}
buffers:
  y: {role: output, type: f32, shape: [n], expect: exact}
  exact: {role: reference, type: f32, shape: [n]}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "n=1000")
			manifest := filepath.Join(t.TempDir(), "kernel.yaml")
			text := "extends: " + fakedriver.Current().Manifest() + followsHabit + answer
			if err := os.WriteFile(manifest, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
			f.use(manifest, "n=1000 in_place=true")
			const habits = "wrong good wrong off_by_one"
			for _, readings := range [][]plan.Reading{f.screen(habits), f.time(habits, evaluate.TimeOptions{Rounds: 3}).Readings} {
				for _, r := range readings[:3] {
					if r.Failure != "" || len(r.Samples) == 0 {
						t.Errorf("got %+v", r)
					}
				}
				wantFailure(t, readings[3], plan.FailWrong, "is wrong")
			}
		})
	}
}

// The reference of the smaller size crashes, so its configs can be judged only by the larger's answer.
const lendsItsAnswer = `
independent_rows: true
reference:
  - entry: scripted
    template: ['"good" if n == 2000 else "crash"']
    grid: 1
    block: 128
    args: [x, y, index, total, null, null, {i64: n}, {i64: 1}]
`

func TestASmallerBatchTakesItsAnswerFromALargerOne(t *testing.T) {
	f := newFixture(t, "n=1000")
	manifest := filepath.Join(t.TempDir(), "kernel.yaml")
	if err := os.WriteFile(manifest, []byte("extends: "+fakedriver.Current().Manifest()+lendsItsAnswer), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, problem := range []string{"n=2000", "n=1000"} {
		f.use(manifest, problem)
		readings := f.screen("good wrong")
		if readings[0].Failure != "" {
			t.Errorf("%s: got %+v", problem, readings[0])
		}
		wantFailure(t, readings[1], plan.FailWrong, "is wrong")
	}
}
