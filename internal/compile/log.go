package compile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/input"
)

// Resources is what ptxas says that a kernel uses.
type Resources struct {
	Registers, StaticShared, SpillBytes int
	StackBytes                          int  // local memory, for spills and for arrays that could not be kept in registers
	Serialized                          bool // its wgmma instructions cannot overlap
}

var (
	registersPattern = regexp.MustCompile(`Used (\d+) registers`)
	sharedPattern    = regexp.MustCompile(`(\d+) bytes smem`)
	spillPattern     = regexp.MustCompile(`(\d+) bytes spill stores`)
	stackPattern     = regexp.MustCompile(`(\d+) bytes stack frame`)
)

// find returns the symbol and resources of an entry point, whether or not C++ mangled its name.
func find(program cuda.Program, entry string) (string, Resources, error) {
	var symbols []string
	for _, section := range strings.Split(program.Log, "Compiling entry function '")[1:] {
		symbol, _, _ := strings.Cut(section, "'")
		symbols = append(symbols, plainName(symbol))
		if symbol != entry && symbol != program.Lowered[entry] && !strings.HasPrefix(symbol, fmt.Sprint("_Z", len(entry), entry)) {
			continue
		}
		figure := func(pattern *regexp.Regexp) (n int) {
			if match := pattern.FindStringSubmatch(section); match != nil {
				n, _ = strconv.Atoi(match[1])
			}
			return n
		}
		serialized := strings.Contains(program.Log, "instructions are serialized")
		return symbol, Resources{figure(registersPattern), figure(sharedPattern), figure(spillPattern), figure(stackPattern), serialized}, nil
	}
	return "", Resources{}, fmt.Errorf("no __global__ function is named %s; %s", entry, input.Hint(entry, symbols))
}

// plainName undoes C++'s mangling of a function that is in no namespace.
func plainName(symbol string) string {
	var length int
	var rest string
	if _, err := fmt.Sscanf(symbol, "_Z%d%s", &length, &rest); err != nil || length < 1 || length > len(rest) {
		return symbol
	}
	return rest[:length]
}

// errorsIn returns a failed compilation's log from its first error on, cut to a size fit to store.
func errorsIn(log string) string {
	if at := strings.Index(log, "error"); at >= 0 {
		log = log[strings.LastIndexByte(log[:at], '\n')+1:]
	}
	return fmt.Sprintf("%.2000s", strings.TrimSpace(log))
}
