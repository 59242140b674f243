// Package pythonpath finds the user's Python, for all the parts of tuna that need one.
package pythonpath

import (
	"os"
	"os/exec"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// Find returns the path of TUNA_PYTHON, or else of python3. If there is neither, the error says
// who needs Python and with which packages.
func Find(user, packages string) (string, error) {
	if chosen := os.Getenv("TUNA_PYTHON"); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", input.Errorf("TUNA_PYTHON must name a Python interpreter: %w", err)
		}
		return path, nil
	}
	path, err := exec.LookPath("python3")
	if err != nil {
		return "", input.Errorf("%s needs Python, and python3 is not on the path: install it with %s, or set TUNA_PYTHON", user, packages)
	}
	return path, nil
}
