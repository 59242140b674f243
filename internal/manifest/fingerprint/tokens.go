package fingerprint

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// A backslash at the end of a line joins it to the next, before anything else is read.
var lineSplice = regexp.MustCompile(`\\[ \t]*\n`)

// endOfDirective is the token that closes a preprocessor line. No other line end means anything.
const endOfDirective = "\n"

// tokens returns C++ as the compiler sees it, without comments or layout.
func tokens(text string) []string {
	var all, line []string
	for rest := lineSplice.ReplaceAllString(text, "") + "\n"; rest != ""; {
		trimmed := skipSpace(rest)
		token := trimmed[:tokenLength(trimmed)]
		if len(trimmed) < len(rest) && spaceMatters(line, token) {
			line = append(line, " ")
		}
		rest = trimmed[len(token):]
		if token != "\n" {
			line = append(line, token)
			continue
		}
		all = append(all, line...)
		if len(line) > 0 && line[0] == "#" {
			all = append(all, endOfDirective)
		}
		line = line[:0]
	}
	return all
}

// spaceMatters knows the one place where it does: `#define F (x)` takes no argument, and `#define F(x)` takes one.
func spaceMatters(line []string, next string) bool {
	return next == "(" && len(line) == 3 && line[0] == "#" && line[1] == "define"
}

// skipSpace drops leading blanks and comments. The text ends with a line end, which stays.
func skipSpace(text string) string {
	for {
		text = strings.TrimLeft(text, " \t\f\v")
		if strings.HasPrefix(text, "//") {
			return text[strings.IndexByte(text, '\n'):]
		}
		comment, opened := strings.CutPrefix(text, "/*")
		if !opened {
			return text
		}
		_, after, closed := strings.Cut(comment, "*/")
		if !closed {
			return text
		}
		text = after
	}
}

// The preprocessing tokens that take more than a glance. A literal's suffix is a part of it.
var (
	rawStringStart = regexp.MustCompile(`^(?:u8|[uUL])?R"([^\s()\\]{0,16})\(`)
	quotedLiteral  = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\w*`)
	numberLiteral  = regexp.MustCompile(`^\.?\d(?:[eEpP][+-]|'\w|[\w.])*`)
	longOperator   = regexp.MustCompile(`^(?:<<<|>>>|<<=|>>=|<=>|->\*|\.\.\.|::|->|\.\*|\+\+|--|<<|>>|&&|\|\||##|[-+*/%&|^!=<>]=)`)
)

// tokenLength returns the bytes of the token that text starts with.
func tokenLength(text string) int {
	first := text[0]
	if strings.IndexByte("\n()[]{},;", first) >= 0 {
		return 1
	}
	word := strings.IndexFunc(text, endsWord)
	isDigit := first >= '0' && first <= '9'
	if word > 0 && !isDigit {
		return wordLength(text, word)
	}
	line, _, _ := strings.Cut(text, "\n")
	for _, pattern := range []*regexp.Regexp{longOperator, numberLiteral, quotedLiteral} {
		if token := pattern.FindString(line); token != "" {
			return len(token)
		}
	}
	return 1
}

func endsWord(r rune) bool {
	isLetter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= utf8.RuneSelf
	return !isLetter && (r < '0' || r > '9') && r != '_' && r != '$'
}

// wordLength extends a word that is a literal's prefix, as in u8"text" or R"(text)", over the literal.
func wordLength(text string, word int) int {
	if text[word] != '"' && text[word] != '\'' {
		return word
	}
	if start := rawStringStart.FindStringSubmatch(text); start != nil {
		closing := ")" + start[1] + `"`
		if body := strings.Index(text[len(start[0]):], closing); body >= 0 {
			return len(start[0]) + body + len(closing)
		}
	}
	line, _, _ := strings.Cut(text[word:], "\n")
	return word + len(quotedLiteral.FindString(line))
}
