package replay

import (
	"bytes"

	"golang.org/x/text/transform"
)

// lenient turns what tuners write into JSON. Python's NaN and Infinity become null, and the NULs
// that a crash can leave at the end of a file are dropped. So is indentation, which is half of
// many files. Lines stay as they are, so that an error can name one.
type lenient struct {
	inString bool
	escaped  bool // the last byte was a backslash in a string
	blank    bool // the last byte was a space or a tab outside a string
	afterNUL bool
}

var notFinite = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

const null = "null"

func (l *lenient) Reset() { *l = lenient{} }

func (l *lenient) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if len(dst)-written < len(null) {
			return written, read, transform.ErrShortDst
		}
		c := src[read]
		wasBlank := l.blank
		l.blank = false
		switch {
		case c == 0:
			l.afterNUL = true
			continue
		case l.afterNUL:
			c = 0 // it was not the end after all, so the decoder must see the damage
		case l.escaped:
			l.escaped = false
		case c == '"':
			l.inString = !l.inString
		case l.inString:
			l.escaped = c == '\\'
		case c == ' ' || c == '\t':
			l.blank = true
			if wasBlank {
				continue
			}
		case c == 'N' || c == 'I' || c == '-':
			length, cutOff := matchNotFinite(src[read:])
			if cutOff && !atEOF {
				return written, read, transform.ErrShortSrc
			}
			if length > 0 {
				written += copy(dst[written:], null)
				read += length - 1
				continue
			}
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}

// matchNotFinite returns the length of the word of notFinite that text begins with, or 0. If the
// text ends part of the way through one, that is all of the text, and cutOff is true.
func matchNotFinite(text []byte) (length int, cutOff bool) {
	for _, word := range notFinite {
		if bytes.HasPrefix(text, word) {
			return len(word), false
		}
		if bytes.HasPrefix(word, text) {
			return len(text), true
		}
	}
	return 0, false
}
