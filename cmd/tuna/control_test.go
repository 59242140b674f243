package main

import (
	"os"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// marked is a name with an escape sequence, a bell, a carriage return, an 8-bit escape and a line
// break, as JSON and YAML spell them.
const marked = `bad\u001b[2J\u0007\r\u009b\nforged`

func TestControlCharactersAreNeverPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"run.json": `{"device_name": "` + marked + `", "kernel_name": "` + marked + `", "problem_size": 1,
			"tune_params_keys": ["x"], "cache": {"1": {"x": "` + marked + `", "time": 1}, "2": {"x": "y", "time": 2}}}`,
		"shapes.yaml":  `{kernel: kernel.yaml, shapes: [{name: "` + marked + `"}]}`,
		"unknown.yaml": `{kernel: "` + marked + `", shapes: [{name: a}]}`,
		"kernel.cu":    "#error bad\x1b[2Jname\n",
		"kernel.yaml": `{name: k, source: kernel.cu, dimensions: {n: {default: 1}}, parameters: {P: [1, "` + marked + `"]},
			buffers: {y: {role: output, type: f32, shape: [n]}}, launches: [{entry: k, grid: 1, block: 1, args: [y]}]}`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	commands := []string{
		"tune --replay run.json", "tune --replay run.json --json", "tune --replay run.json --gpu other",
		"status", "status --json", "export --format csv -o -", "export --json -o bad\x1b.json", "lookup --map bad\x1b.json nope=1",
		"merge --db bad\x1b.db tuna.db", "forget --all --dry-run",
		"space kernel.yaml", "space kernel.yaml --json", "tune --shapes unknown.yaml", "init bad\x1b", "tune --bad\x1b",
		"tune --shapes bad\nforged", "tune --replay bad\nforged", "status --db bad\nforged", "merge bad\nforged",
		"export -o bad\nforged/map.json", "lookup --map bad\nforged", "space bad\nforged", "init bad\nforged",
		"export --format flat", "export --format bundle", "lookup --map bad\x1b.json --kernel bad\nforged n=1",
		"status --kernel bad\nforged", "tune --replay run.json --set bad\nforged=1", "tune --bad\nforged",
	}
	if nvrtc, _ := machineHas("nvrtc"); nvrtc {
		commands = append(commands, "tune --shapes shapes.yaml --dry-run --gpu t4")
	}
	for _, command := range commands {
		stdout, stderr, _ := tuna(t, strings.Split(command, " ")...)
		// A CSV cell may have several lines, within its quotes.
		if strings.Contains(stderr, "\nforged") || strings.Contains(stdout, "\nforged") && !strings.Contains(command, "csv") {
			t.Errorf("tuna %q let a name begin a line:\n%s%s", command, stdout, stderr)
		}
		if printed := stdout + stderr; printable.Text(printed) != printed || !strings.Contains(printed, "bad") {
			t.Errorf("tuna %q printed a control character, or never met one:\n%q", command, printed)
		}
	}
}
