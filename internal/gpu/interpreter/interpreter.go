// Package interpreter starts tuna's Python packages in the user's own Python.
package interpreter

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/tuna-autotuner/tuna/internal/gpu/cache"
	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/python"
)

// NoGPU hides every card from a process that has it in its environment.
const NoGPU = "CUDA_VISIBLE_DEVICES="

// Interpreter is the user's Python, and tuna's packages for it.
type Interpreter struct {
	Path     string
	Packages string // the folder that holds them
}

// Find returns TUNA_PYTHON, or else python3. If there is neither, the error is a mistake that says who needs
// Python, and with which packages.
func Find(user, packages string) (*Interpreter, error) { return FindPreferring("", user, packages) }

// FindPreferring is Find, with another Python that comes before python3 if it exists.
func FindPreferring(preferred, user, packages string) (*Interpreter, error) {
	path, err := findPath(preferred, user, packages)
	if err != nil {
		return nil, err
	}
	folder, err := UnpackPackages()
	return &Interpreter{Path: path, Packages: folder}, err
}

// UnpackPackages returns a folder that holds tuna's Python packages.
func UnpackPackages() (string, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(python.Packages, "src", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(name, "src/")], err = python.Packages.ReadFile(name)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return Unpack(files)
}

func findPath(preferred, user, packages string) (string, error) {
	if chosen := os.Getenv("TUNA_PYTHON"); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", input.Errorf("TUNA_PYTHON must name a Python interpreter: %w", err)
		}
		return path, nil
	}
	if path, err := exec.LookPath(preferred); err == nil {
		return path, nil
	}
	path, err := exec.LookPath("python3")
	if err != nil {
		return "", input.Errorf("%s needs Python, and python3 is not on the path: install it with %s, or set TUNA_PYTHON", user, packages)
	}
	return path, nil
}

// Reply is what a lister or a contender answers: a result, or a fault such as "unable" or "input".
type Reply struct {
	Fault  string          `json:"fault"`
	Detail string          `json:"detail"`
	Result json.RawMessage `json:"result"`
}

// Program returns the child that answers in one of the roles of tuna_autotuner/worker/serve.py.
func (i *Interpreter) Program(role string, environment ...string) child.Program {
	return child.Program{
		Path:        i.Path,
		Args:        []string{i.Path, "-u", filepath.Join(i.Packages, "tuna_autotuner", "start.py"), role},
		Environment: append(environment, ParentSetting()),
		NewEncoder:  func(w io.Writer) child.Encoder { return json.NewEncoder(w) },
		NewDecoder:  func(r io.Reader) child.Decoder { return json.NewDecoder(r) },
		LastWords:   lastWords,
	}
}

// ParentSetting is the variable that names this binary to tuna's Python packages.
func ParentSetting() string {
	self, _ := os.Executable() // without it, the packages look for tuna on the path
	return "TUNA_PARENT=" + self
}

// lastWords picks from a dead child's output the lines that say why it died. After a fatal signal
// Python prints its stack, innermost frame first, and what led to the signal comes before that.
func lastWords(output string) string {
	const shown = 3
	before, stack, _ := strings.Cut(output, "Fatal Python error")
	lines := strings.FieldsFunc(before, func(r rune) bool { return r == '\n' })
	lines = lines[max(0, len(lines)-shown):]
	if _, frames, found := strings.Cut(stack, "Current thread"); found {
		innermost := strings.Split(frames, "\n")[1:]
		lines = append(lines, innermost[:min(len(innermost), shown)]...)
	}
	return strings.TrimRight("\n"+strings.Join(lines, "\n"), "\n")
}

// Unpack writes embedded files to a folder of the cache that is named after their contents. Triton
// reads a kernel's source from its file, so they cannot be run from memory.
func Unpack(files map[string][]byte) (string, error) {
	names := slices.Sorted(maps.Keys(files))
	sum := sha256.New()
	for _, name := range names {
		fmt.Fprintf(sum, "%q %q", name, files[name])
	}
	root, err := cache.Folder()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(root, "python", fmt.Sprintf("%.8x", sum.Sum(nil)))
	for _, name := range names {
		if err := writeIfDifferent(filepath.Join(folder, name), files[name]); err != nil {
			return "", fmt.Errorf("writing to the cache (TUNA_CACHE moves it): %w", err)
		}
	}
	return folder, nil
}

// writeIfDifferent replaces a file in one step, since another tuna may be importing it.
func writeIfDifferent(path string, data []byte) error {
	if present, err := os.ReadFile(path); err == nil && slices.Equal(present, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}
