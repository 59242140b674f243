package manifest_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
)

var pythonKernel = map[string]string{
	"kernel.yaml": "python: kernel.py\ninclude: [lib]\ndimensions: {n: 8}\nattributes: {kind: [a, b]}\nparameters: {TILE: [1, 2]}\n",
	"kernel.py": `import os, tiles as t  # two at once
from ops import (
    first,  # (a module)
    member,
)

TEXT = """
# not a comment
import unused
"""
COLOUR = f"{TEXT}#fff"

def call(inputs, config):
    import shared
    return 1
`,
	"tiles.py":        "EDGE = 1\n",
	"ops/__init__.py": "member = 1\n",
	"ops/first.py":    "from . import \\\n    second\n",
	"ops/second.py":   "x = 1\n",
	"lib/shared.py":   "x = 1\n",
	"unused.py":       "x = 1\n",
}

// loadPython loads pythonKernel from a new folder, after replacing some text in one file.
func loadPython(t *testing.T, file, old, replacement string) (*manifest.Kernel, error) {
	t.Helper()
	root := t.TempDir()
	for name, text := range pythonKernel {
		if name == file && !strings.Contains(text, old) {
			t.Fatalf("%s has no %q", file, old)
		}
		if name == file {
			text = strings.ReplaceAll(text, old, replacement)
		}
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	return kernels.Load(root)
}

func TestPythonHashFollowsCodeAndImportsButNotComments(t *testing.T) {
	hash := func(file, old, replacement string) string {
		k, err := loadPython(t, file, old, replacement)
		check(t, err)
		return k.Hash
	}
	original := hash("", "", "")
	for _, edit := range [][3]string{
		{"kernel.py", "# two at once", "# it's \"changed\""},
		{"kernel.py", "def call", "# a comment\n\n   \ndef call"},
		{"kernel.py", "\n", "\r\n"},
		{"tiles.py", "EDGE = 1\n", "\ufeffEDGE = 1   "},
		{"unused.py", "1", "2"},
		{"kernel.yaml", "[1, 2]}", "[1, 2, 4]}\ntimeout: 60"},
	} {
		if hash(edit[0], edit[1], edit[2]) != original {
			t.Errorf("%q makes winners stale", edit)
		}
	}
	for _, edit := range [][3]string{
		{"kernel.py", "return 1", "return 2"},
		{"kernel.py", "    return", "return"},
		{"kernel.py", "not a comment", "nor is this"},
		{"kernel.py", "unused\n", "unused\n\n"},
		{"kernel.py", "#fff", "#000"},
		{"tiles.py", "1", "2"},
		{"ops/__init__.py", "1", "2"},
		{"ops/second.py", "1", "2"},
		{"lib/shared.py", "1", "2"},
		{"kernel.yaml", "include", "writes: []\ninclude"},
		{"kernel.yaml", "include", "cold: [x]\ninclude"},
		{"kernel.yaml", "include", "tolerance: 0.1\ninclude"},
	} {
		if hash(edit[0], edit[1], edit[2]) == original {
			t.Errorf("%q leaves winners fresh", edit)
		}
	}
	if hash("tiles.py", "1", `f"{d["#a"]}"`) == hash("tiles.py", "1", `f"{d["#b"]}"`) {
		t.Error("a quote inside an f-string's braces hides the rest of its line")
	}
}

func TestPythonSetup(t *testing.T) {
	k, err := loadPython(t, "kernel.yaml", "include", "tolerance: [1 / n, 0]\nwork: {flops: 2 * n}\ninclude")
	check(t, err)
	problem, err := k.Rules.Problem(nil)
	check(t, err)
	in, err := k.Bind(problem, gpus.Spec{})
	check(t, err)
	setup, err := in.PythonSetup()
	check(t, err)
	whole := map[string]any{"n": int64(8), "kind": "a"}
	if !maps.Equal(setup.Problem, whole) || !slices.Equal(setup.Tolerances, []float64{0.125, 0}) || setup.Flops != 16 {
		t.Errorf("the setup is %+v", setup)
	}
	if _, err := in.Plan(in.Default); !input.IsMistake(err) {
		t.Errorf("a launch plan gave %v", err)
	}
}

func TestPythonManifestMistakes(t *testing.T) {
	for replacement, want := range map[string]string{
		"python: absent.py":                  "absent.py: no such file",
		"python: kernel.py\nsource: k.cu":    "source is for CUDA kernels",
		"python: kernel.py\nbuffers: {x: 1}": "buffers is for CUDA kernels",
		"python: kernel.py\ntolerance: TILE": "cannot depend on the parameter TILE",
		"source: k.cu\nwrites: [x]":          "writes is for Python kernels",
	} {
		_, err := loadPython(t, "kernel.yaml", "python: kernel.py", replacement)
		if !input.IsMistake(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", replacement, err)
		}
	}
}
