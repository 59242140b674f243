package tuner

import (
	"path/filepath"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// BenchmarkResume runs finished problems again, in a store of a million trials.
func BenchmarkResume(b *testing.B) {
	const problems, trials = 250, 4000
	store, err := paramstore.Open(filepath.Join(b.TempDir(), "tuna.db"), paramstore.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	var tasks []*Task
	for m := range problems {
		task := grid(m+1, 16, 16, 16)
		u := paramstore.Update{Problem: task.About, Winner: &paramstore.Winner{Config: task.Default, Build: task.About.Build, TimeUS: 1, Trials: trials}}
		for i := range int64(trials) {
			u.Trials = append(u.Trials, paramstore.Trial{Config: rules.Values{"x": i % 16, "y": i / 16 % 16, "z": i / 256}, TimeUS: float64(1 + i)})
		}
		if tasks = append(tasks, task); store.Commit(u) != nil {
			b.Fatal("the store refused the trials")
		}
	}
	for name, budget := range map[string]int{"budget spent": trials, "progress ended": 0} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				results, err := Run(b.Context(), store, new(script).cards(), tasks, Options{Strategy: "auto", Trials: budget, Parallel: 8})
				if err != nil || results[problems-1].Winner == nil {
					b.Fatal(err)
				}
			}
		})
	}
}
