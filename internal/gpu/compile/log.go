package compile

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// Resources is what ptxas says that a kernel uses.
type Resources struct {
	Registers, StaticShared, SpillBytes int
	StackBytes                          int  // local memory, for spills and for arrays that could not be kept in registers
	Serialized                          bool // its wgmma instructions cannot overlap
	Signature                                // from the cubin
}

var (
	registersPattern = regexp.MustCompile(`Used (\d+) registers`)
	sharedPattern    = regexp.MustCompile(`(\d+) bytes smem`)
	spillPattern     = regexp.MustCompile(`(\d+) bytes spill stores`)
	stackPattern     = regexp.MustCompile(`(\d+) bytes stack frame`)
)

// findEntry returns the symbol and resources of an entry point, whether or not C++ mangled its name.
func findEntry(program cuda.Program, entry string) (string, Resources, error) {
	// ptxas writes a section for each kernel, which starts with these words and the symbol.
	sections := strings.Split(program.Log, "Compiling entry function '")[1:]
	var others []string
	for _, section := range sections {
		symbol, _, _ := strings.Cut(section, "'")
		if symbol == program.Lowered[entry] || plainName(symbol) == entry {
			used := resourcesIn(section, program.Log)
			signature, err := readSignature(program.Cubin, symbol)
			used.Signature = signature
			return symbol, used, err
		}
		others = append(others, plainName(symbol))
	}
	return "", Resources{}, fmt.Errorf("no __global__ function is named %s; %s", entry, input.Hint(entry, others))
}

func resourcesIn(section, log string) Resources {
	return Resources{
		Registers:    figureIn(section, registersPattern),
		StaticShared: figureIn(section, sharedPattern),
		SpillBytes:   figureIn(section, spillPattern),
		StackBytes:   figureIn(section, stackPattern),
		Serialized:   strings.Contains(log, "instructions are serialized"), // said outside the sections
	}
}

// figureIn returns 0 for a figure that is absent, which is how ptxas writes some zeros.
func figureIn(section string, pattern *regexp.Regexp) int {
	match := pattern.FindStringSubmatch(section)
	if match == nil {
		return 0
	}
	figure, _ := strconv.Atoi(match[1])
	return figure
}

// plainName undoes C++'s mangling of a function's name. It leaves out an unnamed namespace, as callers do.
func plainName(symbol string) string {
	rest, nested := strings.CutPrefix(strings.TrimPrefix(symbol, "_Z"), "N")
	var parts []string
	for strings.HasPrefix(symbol, "_Z") && (nested || parts == nil) {
		var length int
		// L marks a static function.
		_, err := fmt.Sscanf(strings.TrimPrefix(rest, "L"), "%d%s", &length, &rest)
		if err != nil || length < 1 || length > len(rest) {
			break
		}
		if !strings.HasPrefix(rest, "_GLOBAL__N_") && !strings.HasPrefix(rest, "_INTERNAL_") {
			parts = append(parts, rest[:length])
		}
		rest = rest[length:]
	}
	return cmp.Or(strings.Join(parts, "::"), symbol)
}

// firstError matches the start of a line that reports an error. The word alone is not enough: a
// warning may quote a variable named error, and a kernel may have it in its name.
var firstError = regexp.MustCompile(`(?m)^(?:\S.*?[: ])?(?:error|fatal)(?: #[\w-]+)? *:`)

// errorsIn returns a failed compilation's log from its first error on, cut to a size fit to store.
func errorsIn(log string) string {
	if at := firstError.FindStringIndex(log); at != nil {
		log = log[at[0]:]
	}
	return fmt.Sprintf("%.2000s", strings.TrimSpace(log))
}
