package fingerprint

import (
	"regexp"
	"strings"
)

// Python is a Python file, read only as far as it takes to find its comments and its imports.
type Python struct {
	Code       string // without comments, empty lines and spaces at the ends of lines
	statements string // the same without strings, and with continued lines joined
}

var (
	// A backslash keeps the next character from ending a string, even a raw one.
	pythonToken = regexp.MustCompile(`(?s)#[^\n]*|\w*(?:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|` +
		`"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*')|\w+|["']|\n|[^#"'\w\n]+`)
	fromImport  = regexp.MustCompile(`\bfrom\s*([.\pL\pN_]+)\s*import\b\s*(\([^)]*|[^\n;]*)`)
	plainImport = regexp.MustCompile(`(?m)(?:^|[;:])[ \t]*import[ \t]+([^\n;]*)`)
)

// ReadPython takes a file's bytes.
func ReadPython(file []byte) Python {
	text := UnixLines(string(file))
	var code, statements, line strings.Builder
	understood := true
	for _, token := range pythonToken.FindAllString(text+"\n", -1) {
		switch quote := strings.IndexAny(token, `"'`); {
		case token[0] == '#':
		case token == "\n":
			if kept := strings.TrimRight(line.String(), " \t"); kept != "" {
				code.WriteString(kept + "\n")
			}
			line.Reset()
			statements.WriteString(token)
		case quote >= 0:
			understood = understood && isWholeString(token[:quote], token[quote:])
			line.WriteString(token)
		default:
			line.WriteString(token)
			statements.WriteString(token)
		}
	}
	if !understood {
		// What looks like a comment may be a part of a string, so every character counts.
		return Python{Code: text, statements: strings.ReplaceAll(text, "\\\n", " ")}
	}
	return Python{Code: code.String(), statements: strings.ReplaceAll(statements.String(), "\\\n", " ")}
}

// isWholeString reports whether a string ends where it seems to. Since Python 3.12, the braces of an
// f-string may hold its own kind of quote.
func isWholeString(prefix, quoted string) bool {
	if len(quoted) < 2 {
		return false
	}
	if !strings.ContainsAny(prefix, "fFtT") {
		return true
	}
	depth := 0
	for i := 0; i < len(quoted); i++ {
		switch {
		case depth == 0 && strings.HasPrefix(quoted[i:], "{{"):
			i++
		case quoted[i] == '{':
			depth++
		case quoted[i] == '}' && depth > 0:
			depth--
		}
	}
	return depth == 0
}

// Imports returns the dotted names that the file may import, wherever in it they stand.
func (t Python) Imports() (modules []string) {
	names := func(list string) (first []string) {
		for item := range strings.SplitSeq(strings.TrimPrefix(list, "("), ",") {
			if words := strings.Fields(item); len(words) > 0 {
				first = append(first, words[0])
			}
		}
		return first
	}
	for _, match := range plainImport.FindAllStringSubmatch(t.statements, -1) {
		modules = append(modules, names(match[1])...)
	}
	for _, match := range fromImport.FindAllStringSubmatch(t.statements, -1) {
		from := match[1]
		if !strings.HasSuffix(from, ".") {
			from += "."
		}
		for _, name := range names(match[2]) {
			modules = append(modules, from+name)
		}
	}
	return modules
}
