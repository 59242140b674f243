package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// spacesWithOneFastConfig writes two made-up recordings, in which the same config is twice as fast
// as the rest. The second is so small that a search always finds it there.
func spacesWithOneFastConfig(t *testing.T) []*space {
	t.Helper()
	folder := t.TempDir()
	for name, size := range map[string]int{"a": 900, "b": 10} {
		var rows []string
		for i := 900 - size; i < 900; i++ {
			ms := 2
			if i == 893 {
				ms = 1
			}
			rows = append(rows, fmt.Sprintf(`"%d,%d": {"x": %[1]d, "y": %[2]d, "time": %d}`, i/30, i%30, ms))
		}
		const layout = `{"kernel_name": "k", "problem_size": [%d], "tune_params_keys": ["x", "y"], "cache": {%s}}`
		text := fmt.Sprintf(layout, size, strings.Join(rows, ","))
		if err := os.WriteFile(filepath.Join(folder, name+".json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	spaces, err := load(folder)
	if err != nil {
		t.Fatal(err)
	}
	return spaces
}

func TestTransfer(t *testing.T) {
	scores, err := compareTransfer(spacesWithOneFastConfig(t), 4)
	if err != nil {
		t.Fatal(err)
	}
	// Alone, one search in 30 comes upon it.
	if got := scores[1]; got[1] != "900" || got[2] == "1.000" || got[4] != "1.000" {
		t.Errorf("got %v, want the fast config to be found within 30 trials only with transfer", got)
	}
}

func TestCompare(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plot.svg")
	scores, err := compareStrategies(spacesWithOneFastConfig(t)[1:], 1, path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"random", "1.000", "1.000", "1.000"}, scores[4]); diff != "" {
		t.Error(diff)
	}
	if svg, err := os.ReadFile(path); err != nil || !strings.Contains(string(svg), ">evolve<") {
		t.Errorf("the plot has no legend (%v)", err)
	}
}
