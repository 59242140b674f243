// Package export selects from a store's problems and writes them in the formats that other
// programs read.
package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/renameio/v2"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/table"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// ToFile replaces the file at path with what write produces, or on any error leaves it alone.
func ToFile(path string, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data.Bytes(), 0o666) // a pipe or a device is written to, not replaced
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := renameio.WriteFile(path, data.Bytes(), 0o666, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// Flat writes {"<n>_<m>_<k>": config}. It refuses a map in which two entries would share a key.
func Flat(w io.Writer, m *parammap.Map) error {
	configs, owners := map[string]rules.Values{}, map[string]*parammap.Entry{}
	for i := range m.Entries {
		e := &m.Entries[i]
		p := e.Problem
		if p["n"] == nil || p["m"] == nil || p["k"] == nil {
			return input.Errorf("the flat format needs the dimensions m, n and k, which %s lacks; choose another with --kernel", e.Key())
		}
		key := rules.Spell(p["n"]) + "_" + rules.Spell(p["m"]) + "_" + rules.Spell(p["k"])
		if other := owners[key]; other != nil {
			return input.Errorf("the flat key %s would hold both %s and %s; choose one with %s", key, other.Key(), e.Key(), filterBetween(other, e))
		}
		configs[key], owners[key] = e.Config, e
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(configs)
}

// filterBetween returns a flag that selects one of two entries.
func filterBetween(a, b *parammap.Entry) string {
	switch {
	case a.GPU != b.GPU:
		return fmt.Sprintf("--gpu %q", a.GPU)
	case a.SMs != b.SMs:
		return fmt.Sprintf("--sms %d", a.SMs)
	case a.Kernel != b.Kernel:
		return "--kernel " + a.Kernel
	}
	both := maps.Clone(b.Problem)
	maps.Copy(both, a.Problem)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if rules.Spell(a.Problem[name]) != rules.Spell(b.Problem[name]) {
			return fmt.Sprintf("--set %s=%s, or with --shapes", name, rules.Spell(both[name]))
		}
	}
	return "--replayed=false"
}

// CSV writes a row for each entry, with a column for each key of a problem and each parameter.
func CSV(w io.Writer, m *parammap.Map) error {
	problems, configs := rules.Values{}, rules.Values{}
	for _, e := range m.Entries {
		maps.Copy(problems, e.Problem)
		maps.Copy(configs, e.Config)
	}
	keys, parameters := slices.Sorted(maps.Keys(problems)), slices.Sorted(maps.Keys(configs))
	first := []string{"gpu", "kernel", "name", "count"}
	last := []string{"time_us", "noise", "default_us", "cublas_us", "trials", "compute_capability", "sms", "source_hash", "nvrtc", "driver", "replayed", "stale"}
	header := slices.Concat(first, headings(keys, "problem.", slices.Concat(first, last)))
	rows := table.Table{slices.Concat(header, headings(parameters, "config.", slices.Concat(header, last)), last)}
	for _, e := range m.Entries {
		problem := e.Problem
		if r := m.Kernels[e.Kernel].Rules; r != nil {
			problem = r.Scope(problem, nil, nil).Values // with the attributes that are at their defaults
		}
		rows.Add(slices.Concat([]string{e.GPU, e.Kernel, e.Name, strconv.FormatInt(e.Count, 10)}, cells(problem, keys), cells(e.Config, parameters),
			[]string{figure(e.TimeUS), figure(e.Noise), figure(e.DefaultUS), figure(e.CublasUS), strconv.Itoa(e.Trials), e.Capability,
				strconv.Itoa(e.SMs), e.Source, e.NVRTC, e.Driver, strconv.FormatBool(e.Replayed), strconv.FormatBool(e.Stale)})...)
	}
	return rows.CSV(w)
}

// headings puts a prefix on the names that are taken.
func headings(names []string, prefix string, taken []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if slices.Contains(taken, name) {
			names[i] = prefix + name
		}
	}
	return names
}

func cells(values rules.Values, names []string) []string {
	row := make([]string, len(names))
	for i, name := range names {
		if text, ok := values[name].(string); ok {
			row[i] = text
		} else if v := values[name]; v != nil {
			row[i] = rules.Spell(v)
		}
	}
	return row
}

func figure(v float64) string {
	if v == 0 {
		return ""
	}
	return rules.Spell(v)
}
