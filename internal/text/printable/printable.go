// Package printable keeps users' text from commanding a terminal. Names and logs come from files
// that anyone may have written, and an escape sequence in one could clear the screen, rewrite a
// result or fill the clipboard.
package printable

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// isControl also covers the marks that reverse the order in which text is shown.
func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func blankControl(r rune) rune {
	if isControl(r) {
		return ' '
	}
	return r
}

func blankControlButLayout(r rune) rune {
	if r == '\n' || r == '\t' {
		return r
	}
	return blankControl(r)
}

// Line turns every control character into a space. Bytes that are not UTF-8 become U+FFFD.
func Line(text string) string { return strings.Map(blankControl, text) }

// Text is Line for text that may have several lines, and tabs.
func Text(text string) string { return strings.Map(blankControlButLayout, text) }

// Writer applies Text to all that goes to w.
func Writer(w io.Writer) io.Writer { return transform.NewWriter(w, runes.Map(blankControlButLayout)) }

// Lines is an argument of Sprintf whose line breaks are meant, such as a compiler's log.
type Lines string

// Sprintf formats a message for a terminal. Strings and Stringers are names, and stay on one line.
// The format, errors and Lines keep their line breaks.
func Sprintf(format string, args ...any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case error:
			safe[i] = describe(arg)
		case string:
			safe[i] = Line(arg)
		case fmt.Stringer:
			safe[i] = Line(arg.String())
		default:
			safe[i] = arg
		}
	}
	return Text(fmt.Sprintf(format, safe...))
}

// JSON escapes the control characters that encoding/json lets through: those from DEL up. They can
// stand only in strings, so the value stays the same.
func JSON(encoded string) string {
	var out strings.Builder
	for _, r := range encoded {
		if r >= unicode.MaxASCII && isControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
