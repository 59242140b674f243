package results

import (
	"cmp"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/tuner"
)

// reproduce returns the command that checks one config of one problem. It leaves out --once, whose
// single unguarded launch would miss a rare fault and wait for ever on a hang.
func reproduce(run *tuning.Run, task *tuner.Task, config rules.Values) string {
	about := task.About
	words := []string{"tuna", "verify", "--shapes", about.Origin}
	if run.GPU != "" {
		words = append(words, "--gpu", about.GPU.Name)
	}
	for _, pair := range tuning.ProblemPairs(about) {
		words = append(words, "--set", pair)
	}
	words = append(words, "--config", cmp.Or(config.String(), "default"))
	for i, word := range words {
		words[i] = printable.ShellWord(word)
	}
	return strings.Join(words, " ")
}
