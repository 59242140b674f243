package compile

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// NVRTC comes with no standard headers, and cannot compile the host's. These hold the parts that
// device code uses.
//
//go:embed std
var std embed.FS

// stdPrefix keeps those files apart from a user's header of the same name.
const stdPrefix = "tuna/std/"

// stdNames gives the names by which a source may include each file. "" is for what NVRTC declares itself.
var stdNames = map[string][]string{
	"stddef.h":    {"stddef.h", "cstddef"},
	"stdint.h":    {"stdint.h", "cstdint", "inttypes.h", "cinttypes"},
	"limits.h":    {"limits.h", "climits"},
	"float.h":     {"float.h", "cfloat"},
	"math.h":      {"math.h", "cmath"},
	"runtime.h":   {"stdio.h", "cstdio", "stdlib.h", "cstdlib", "string.h", "cstring", "assert.h", "cassert"},
	"type_traits": {"type_traits"},
	"limits":      {"limits"},
	"utility":     {"utility"},
	"algorithm":   {"algorithm"},
	"cuda.h":      {"cuda.h"},
	"types.h":     {"sys/types.h"},
	"":            {"stdbool.h", "initializer_list"},
}

// builtinNames are toolkit headers that a kernel includes out of habit, for what NVRTC declares itself.
var builtinNames = []string{"cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h", "vector_types.h"}

// stdHeaders returns every header's text, by the name that includes it.
var stdHeaders = sync.OnceValue(func() map[string]string {
	headers := map[string]string{}
	for file, names := range stdNames {
		forward := "\n"
		if file != "" {
			text, _ := fs.ReadFile(std, path.Join("std", file))
			headers[stdPrefix+file] = string(text)
			forward = "#include <" + stdPrefix + file + ">\n"
		}
		for _, name := range names {
			headers[name] = forward
		}
	}
	return headers
})

// stdHash is a part of the cache's keys, since another release may have other headers.
var stdHash = sync.OnceValue(func() [sha256.Size]byte { return sha256.Sum256(fmt.Append(nil, stdHeaders())) })

// withStdHeaders adds the standard headers to a unit's files. A user's header of the same name stays.
func withStdHeaders(files map[string]string, hasToolkit bool) map[string]string {
	all := maps.Clone(stdHeaders())
	if !hasToolkit {
		for _, name := range builtinNames {
			all[name] = "\n"
		}
	}
	maps.Copy(all, files)
	return all
}

// impliedHeaders hold what nvcc gives a file that includes nothing.
var impliedHeaders = []string{"stddef.h", "stdint.h", "limits.h", "math.h", "runtime.h", "type_traits", "types.h"}

var undefinedName = regexp.MustCompile(`error: (?:identifier "(\w+)" is undefined|namespace "std" has no member (?:class )?"(\w+)")`)

// missingIncludes returns #include lines for the implied headers that define what a log says is
// undefined. They are not included from the start, because a source that was written for NVRTC may
// define the same names in its own way.
func missingIncludes(log string) string {
	var names []string
	for _, match := range undefinedName.FindAllStringSubmatch(log, -1) {
		names = append(names, match[1]+match[2])
	}
	var lines strings.Builder
	for _, file := range impliedHeaders {
		defined := namesDefinedIn(stdHeaders()[stdPrefix+file])
		if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(defined, name) }) {
			fmt.Fprintf(&lines, "#include <%s%s>\n", stdPrefix, file)
		}
	}
	return lines.String()
}

var definition = regexp.MustCompile(`(?:#define |using (?:::)?|struct |__TUNA_[A-Z]+\()(\w+)`)

func namesDefinedIn(header string) (names []string) {
	for _, match := range definition.FindAllStringSubmatch(header, -1) {
		names = append(names, match[1])
		if strings.HasPrefix(match[0], "__TUNA_") { // those macros define a trait's short form too
			names = append(names, match[1]+"_t", match[1]+"_v")
		}
	}
	return names
}
