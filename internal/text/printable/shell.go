package printable

import (
	"fmt"
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w=.,:/+-]+$`)

// ShellWord writes a word so that a POSIX shell reads it back unchanged.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if Line(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// A control character would not survive being printed, so printf makes the word from octal.
	var escaped strings.Builder
	for _, b := range []byte(word) {
		fmt.Fprintf(&escaped, `\%03o`, b)
	}
	return `"$(printf '` + escaped.String() + `')"`
}
