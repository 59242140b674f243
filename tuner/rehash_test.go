package tuner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

func TestResultsUnderTheFirstReleasesHashOutliveACommentEdit(t *testing.T) {
	folder := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("kernel.yaml", "source: k.cu\nparameters: {x: range(8)}\nbuffers: {y: {role: output, type: f32, shape: [1]}}\n"+
		"launches: [{entry: k, grid: 1, block: 1, args: [y]}]")
	taskWith := func(comment string) *Task {
		write("k.cu", comment+"\n__global__ void k(float* y) { *y = 1; }")
		k, err := kernels.Load(folder)
		if err != nil {
			t.Fatal(err)
		}
		return NewTask(k, rules.Values{}, nil, testGPU, "12.9")
	}
	l := newFixture(t)
	released := taskWith("// Writes one.")
	released.About.Build.Source = released.Instance.Kernel.Hashes()[1]
	l.wins(l.tune(&script{us: valley(5)}, Options{Trials: 8}, released), 5)

	for _, comment := range []string{"// Writes one.", "// Fills y with a one."} {
		card := &script{us: valley(2)}
		task := taskWith(comment)
		l.wins(l.tune(card, Options{Trials: 8}, task), 5)
		if stored := l.stored(task); len(card.tries) > 0 || stored.Stale() || stored.Trials != 8 || len(l.trials(task)) != 8 {
			t.Errorf("with %q, %d configs were tried again, and the store has %+v", comment, len(card.tries), stored)
		}
	}
}
