package program

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// largestSize is LARGEST_POWER of identity.py.
const largestSize = 1 << 62

type object = map[string]any

// describe gives each of a recording's kernels a manifest, and all of them a shapes file.
func describe(folder string, command []string, note func(string, ...any)) (Capture, error) {
	launches, err := readLaunches(folder)
	if err != nil {
		return Capture{}, err
	}
	if len(launches) == 0 {
		return Capture{}, whyNone(folder, command)
	}
	if exists(filepath.Join(folder, "too many")) {
		note("the program has too many distinct launches, so its later ones were not recorded")
	}
	capture := Capture{Skipped: []Skipped{}, Bytes: bytesOnDisk(filepath.Join(folder, tensorsFolder))}
	skip := func(l launch, reason string) {
		if skipped := (Skipped{Kernel: rules.FunctionOf(l.variant), Reason: reason}); !slices.Contains(capture.Skipped, skipped) {
			capture.Skipped = append(capture.Skipped, skipped)
			note("%s is left as it is: %s", skipped.Kernel, reason)
		}
	}
	refusals := writeManifests(folder, launches)
	var rows []object
	functions := map[string]bool{}
	for _, l := range launches {
		if reason := cmp.Or(l.Refusal, refusals[l.variant]); reason != "" {
			skip(l, reason)
			continue
		}
		row := object{"name": rules.FunctionOf(l.variant), "kernel": filepath.Join(launchesFolder, l.variant), "count": max(l.count, 1)}
		maps.Copy(row, l.Sizes)
		rows = append(rows, row)
		functions[rules.FunctionOf(l.variant)] = true
		capture.Launches += l.count
	}
	if len(rows) == 0 {
		return Capture{}, input.Errorf("none of the program's Triton launches can be replayed")
	}
	capture.Kernels = len(functions)
	capture.Problems = len(rows)
	return capture, writeJSON(filepath.Join(folder, shapes.CaptureFile), object{"name": programName(command), "shapes": rows})
}

func whyNone(folder string, command []string) error {
	if !exists(filepath.Join(folder, "python started")) {
		return input.Errorf("%s started no Python, or one that ignores PYTHONPATH, as with -I or -E", command[0])
	}
	return input.Errorf("%s launched no Triton kernel, so there is nothing to tune", programName(command))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// programName is the script, the module or the command alone. Its arguments stay out of the store, since they may hold keys.
func programName(command []string) string {
	if at := slices.IndexFunc(command, func(word string) bool { return strings.HasSuffix(word, ".py") }); at >= 0 {
		return filepath.Base(command[at])
	}
	if len(command) > 2 && command[1] == "-m" {
		return command[2]
	}
	return filepath.Base(command[0])
}

// writeManifests returns, for each variant that cannot have one, the reason.
func writeManifests(folder string, launches []launch) map[string]string {
	byVariant := map[string][]launch{}
	for _, l := range launches {
		if l.Refusal == "" {
			byVariant[l.variant] = append(byVariant[l.variant], l)
		}
	}
	refusals := map[string]string{}
	for variant, own := range byVariant {
		file := filepath.Join(folder, launchesFolder, variant, "kernel.yaml")
		err := writeJSON(file, manifestOf(own))
		if err == nil {
			_, err = manifest.Load(file)
		}
		if err != nil {
			refusals[variant] = printable.Line(strings.TrimPrefix(err.Error(), file))
		}
	}
	return refusals
}

// manifestOf takes the launches of one variant, which differ only in their sizes.
func manifestOf(launches []launch) object {
	first := launches[0]
	dimensions, parameters, choices := object{}, object{}, object{}
	for name := range first.Sizes {
		dimensions[name] = object{"max": largestSize}
	}
	for name, values := range first.Parameters {
		parameters[name] = object{"values": values, "default": first.Default[name]}
	}
	described := object{
		"name": first.variant, "dimensions": dimensions, "parameters": parameters,
		"recorded": object{"source": first.Source, "python": first.Python, "choices": choices},
	}
	if first.Listed == nil {
		return described
	}
	for _, l := range launches {
		choices[l.Sizes.String()] = l.Choice
	}
	names := slices.Sorted(maps.Keys(first.Parameters))
	described["constraints"] = object{"its author's pruning allows it": isOneOf(names, slices.Concat(first.Listed, first.Widened))}
	described["prune"] = object{"its author has listed it": isOneOf(names, first.Listed)}
	return described
}

func isOneOf(names []string, configs []rules.Values) string {
	var rows []any
	for _, config := range configs {
		var row []any
		for _, name := range names {
			row = append(row, config[name])
		}
		rows = append(rows, row)
	}
	return "[" + strings.Join(names, ", ") + "] in " + expr.Literal(rows)
}

// writeJSON writes what is also YAML.
func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o600)
}
