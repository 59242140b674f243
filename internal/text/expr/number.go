package expr

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Number reads an integer (with any of 0x, 0b, 0o and underscores) or a finite float. A leading
// zero does not mean octal, and the digits may be of any script.
func Number(text string) (any, bool) {
	text = strings.Map(asciiDigit, text)
	if !strings.ContainsAny(text, "0123456789") { // ParseFloat would take inf and nan
		return nil, false
	}
	text = strings.ReplaceAll(text, "_", "")
	base := 10
	if strings.ContainsAny(text, "xXbBoO") {
		base = 0 // ParseInt then reads the prefix
	}
	if i, err := strconv.ParseInt(text, base, 64); err == nil {
		return i, true
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil
}

func asciiDigit(r rune) rune {
	if r < utf8.RuneSelf || !unicode.IsDigit(r) {
		return r
	}
	first := r // Unicode keeps digits in runs of ten, from zero
	for unicode.IsDigit(first - 1) {
		first--
	}
	return '0' + (r-first)%10
}
