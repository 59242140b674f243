// Package t1 knows the conventions of T1, the autotuning community's JSON description of a tuning problem, as
// Kernel Tuner and KTT follow them. Package manifest makes a kernel of such a file.
package t1

import (
	"os"
	"regexp"
	"strings"
)

// SourceFile returns the path of the kernel's file. Kernel Tuner also looks for it one folder above the T1 file.
func SourceFile(beside, above string) string {
	if !exists(beside) && exists(above) {
		return above
	}
	return beside
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

var (
	optionStart  = regexp.MustCompile(`\s+-`)
	targetOption = regexp.MustCompile(`^--?(arch|gpu-architecture)\b`)
)

// Options reads CompilerOptions as KTT does, which joins them with spaces and splits them again. So an
// item may be empty, or hold several options, or only the value of the one before it.
func Options(items []string) (options []string) {
	for _, option := range optionStart.Split(" "+strings.Join(items, " "), -1) {
		option = strings.TrimSpace(option)
		// Both tuners compile to PTX, which any later card runs. A cubin must be for the card itself.
		if option != "" && !targetOption.MatchString("-"+option) {
			options = append(options, "-"+option)
		}
	}
	return options
}
