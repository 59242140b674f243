// Package program runs a user's Python program: to record its Triton launches as a capture, or to give
// them their winners. What runs inside the program is in python/src/tuna_autotuner/program.
package program

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

const (
	recordVariable  = "TUNA_RECORD"
	winnersVariable = "TUNA_WINNERS"
)

// hooked returns a command whose Python processes, children included, start with tuna's hooks. The
// variable and its value tell those what to do.
func hooked(command []string, variable, value string) (*exec.Cmd, error) {
	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // a signal is passed on, and the program decides when to end
	if _, err := exec.LookPath(command[0]); err != nil {
		if strings.HasSuffix(command[0], ".py") {
			return nil, input.Errorf("%s cannot be run by itself; put python before it", command[0])
		}
		return nil, input.Errorf("the command cannot be run: %w", err)
	}
	packages, err := interpreter.UnpackPackages()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(packages, "tuna_autotuner", "program", "site")
	if own := os.Getenv("PYTHONPATH"); own != "" {
		path += string(filepath.ListSeparator) + own
	}
	set := []string{"PYTHONPATH=" + path, interpreter.ParentSetting(), variable + "=" + value}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains([]string{"PYTHONPATH", "TUNA_PARENT", recordVariable, winnersVariable}, name)
	}), set...)
	return cmd, nil
}
