package results

import (
	"cmp"
	"fmt"
	"regexp"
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
		words[i] = shellQuote(word)
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w=.,:/+-]+$`)

// shellQuote writes a word so that a POSIX shell reads it back unchanged.
func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if printable.Line(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// A control character would not survive being printed, so printf makes the word from octal.
	var escaped strings.Builder
	for _, b := range []byte(word) {
		fmt.Fprintf(&escaped, `\%03o`, b)
	}
	return `"$(printf '` + escaped.String() + `')"`
}
