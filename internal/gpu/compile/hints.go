package compile

import (
	"fmt"
	"regexp"
	"strings"
)

const useNVCC = "`compiler: nvcc` in the manifest compiles host code and any header"

var (
	// errorPlace matches how both compilers start an error: file(line).
	errorPlace = regexp.MustCompile(`^(.+?)\(\d+\): `)
	// hostOnly matches NVRTC's words for what it lacks by design.
	hostOnly = regexp.MustCompile(`open source file|host function|host variable|__host__ function|JIT mode|NVRTC|` +
		`namespace "std" has no member|identifier "(?:cuda[A-Z]|cu[A-Z]|CU)\w+" is undefined`)
)

// explain returns a failed compilation's errors. A hint follows the first line, where a short
// report still shows it.
func explain(r request, log string) string {
	errs := errorsIn(log)
	first, rest, _ := strings.Cut(errs, "\n")
	hint := hintFor(r, first, rest)
	if hint == "" {
		return errs
	}
	return strings.TrimSpace(first + "\nhint: " + hint + "\n" + rest)
}

func hintFor(r request, first, rest string) string {
	inLibrary := false
	if place := errorPlace.FindStringSubmatch(first); place != nil {
		_, isUsers := r.Source.Files[place[1]]
		inLibrary = !isUsers
	}
	// The line after an error quotes the code.
	code, _, _ := strings.Cut(rest, "\n")
	if macro := macroIn(code, r.Options); inLibrary && macro != "" {
		return fmt.Sprintf("the macro %[1]s clashes with a name in that header. Rename it in the source, and in the manifest "+
			"(a parameter keeps its name with `%[1]s: {values: [...], macro: TUNED_%[1]s}`)", macro)
	}
	if r.NVCC == nil && (inLibrary || hostOnly.MatchString(first)) {
		return "NVRTC compiles only device code, and knows few headers; " + useNVCC
	}
	return ""
}

// macroIn returns a macro that the options define and that the code names, or "".
func macroIn(code string, options []string) string {
	for _, option := range options {
		name, _, ok := cutDefine(option)
		if ok && regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`).MatchString(code) {
			return name
		}
	}
	return ""
}
