package rules

import (
	"regexp"
	"strings"
)

// recordedName is a function's name, and a mark of its constexprs, types and configs. identity.py makes it.
var recordedName = regexp.MustCompile(`@(auto-)?[0-9a-f]{8}$`)

// IsRecorded reports whether a kernel's name is that of one which a program has launched.
func IsRecorded(kernel string) bool { return recordedName.MatchString(kernel) }

// FunctionOf returns a recorded kernel's name in its program.
func FunctionOf(kernel string) string {
	function, _, _ := strings.Cut(kernel, "@")
	return function
}
