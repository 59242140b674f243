package parammap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Version is the format of the maps that this package writes, and the newest that it reads.
const Version = 1

const maxFile = 256 << 20

// Errors that Read and Parse wrap.
var (
	ErrNotMap = errors.New("not a param map")
	ErrNewer  = errors.New("the param map is from a newer version of tuna")
)

// Map is the content of param_map.json.
type Map struct {
	Version int               `json:"version"`
	Entries []Entry           `json:"entries"` // in the order of their keys
	Kernels map[string]Kernel `json:"kernels"` // a replay of an unknown kernel has none
}

// Kernel is what a lookup needs to know of a kernel.
type Kernel struct {
	Builtin bool   `json:"builtin,omitempty"`
	Layout  int64  `json:"layout"` // the version of its packed buffers' layout
	Rules   *Rules `json:"rules"`
}

// Entry is the winner of one problem on one kind of card. A figure that is not known is 0.
type Entry struct {
	GPU     string  `json:"gpu"`
	Kernel  string  `json:"kernel"`
	Problem Values  `json:"problem"`
	Config  Values  `json:"config"`
	TimeUS  float64 `json:"time_us"`

	Name       string    `json:"name"`
	Count      int64     `json:"count"`
	Capability string    `json:"compute_capability"`
	SMs        int       `json:"sms"`
	MaxShared  int       `json:"max_shared"`
	PeakGBs    float64   `json:"peak_gb_s,omitempty"`
	Source     string    `json:"source_hash"`
	NVRTC      string    `json:"nvrtc"`
	Driver     string    `json:"driver"`
	Noise      float64   `json:"noise"` // relative
	RelError   float64   `json:"rel_error"`
	DefaultUS  float64   `json:"default_us,omitempty"`
	CublasUS   float64   `json:"cublas_us,omitempty"`
	Flops      float64   `json:"flops,omitempty"`
	Bytes      float64   `json:"bytes,omitempty"`
	Trials     int       `json:"trials"`
	TunedAt    time.Time `json:"tuned_at"`
	Busy       bool      `json:"busy,omitempty"`      // timed while another process used the card
	ByEvents   bool      `json:"by_events,omitempty"` // timed outside a CUDA graph
	Replayed   bool      `json:"replayed"`            // taken from a recording, not timed on a card
	Stale      bool      `json:"stale"`               // timed with other source or another NVRTC than the latest

	Provisional bool `json:"provisional,omitempty"` // the time ran out before its finals
	Checked     bool `json:"checked,omitempty"`     // of a provisional entry: it has passed the long check
}

// Key returns the entry's key.
func (e *Entry) Key() Key {
	return Key{GPU: e.GPU, SMs: e.SMs, Kernel: e.Kernel, Problem: e.Problem.String(), Replayed: e.Replayed}
}

// Card returns the kind of card that the entry was tuned on.
func (e *Entry) Card() GPU {
	var major, minor int
	_, _ = fmt.Sscanf(e.Capability, "%d.%d", &major, &minor) // unknown is 0
	return GPU{Name: e.GPU, Arch: 10*major + minor, SMs: e.SMs, MaxShared: e.MaxShared, PeakGBs: e.PeakGBs}
}

// Read reads a param_map.json.
func Read(path string) (*Map, error) {
	data, err := input.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	m, err := Parse(data)
	if err != nil {
		return nil, printable.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Parse reads the text of a param_map.json, such as an embedded one.
func Parse(data []byte) (*Map, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	m := &Map{}
	err := json.Unmarshal(data, m)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	// The version is read apart, because a newer map's other fields may not decode.
	var head struct{ Version int }
	if json.Unmarshal(data, &head) == nil && head.Version > Version {
		return nil, input.Errorf("%w (format %d; this one reads up to %d): upgrade tuna", ErrNewer, head.Version, Version)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, input.Errorf("%w: %w", ErrNotMap, err)
	}
	return m, nil
}

func (m *Map) check() error {
	if m.Version < 1 || m.Entries == nil {
		return errors.New(`it lacks "version" or "entries"`)
	}
	seen := map[Key]bool{}
	for i, e := range m.Entries {
		key := e.Key()
		if e.GPU == "" || e.Kernel == "" || e.Config == nil || e.TimeUS <= 0 {
			return fmt.Errorf("entry %d lacks a gpu, a kernel, a config or a positive time_us", i+1)
		}
		if seen[key] {
			return printable.Errorf("entry %d repeats %s", i+1, key)
		}
		seen[key] = true
	}
	for name, k := range m.Kernels {
		if !evaluable(k.Rules) {
			return fmt.Errorf("the rules of kernel %q are incomplete", name)
		}
	}
	return nil
}

// evaluable reports whether rules have every part that evaluating them relies on.
func evaluable(r *Rules) bool {
	if r == nil || slices.Contains(slices.Collect(maps.Values(r.Let)), nil) {
		return false
	}
	badDimension := func(d rules.Dimension) bool { return d.MultipleOf < 1 }
	badAttribute := func(a rules.Attribute) bool { return a.Length < 1 && (a.Default < 0 || a.Default >= len(a.Values)) }
	badParameter := func(p rules.Parameter) bool { return len(p.Values) == 0 || p.Default == nil }
	badRule := func(rule rules.Rule) bool { return rule.Test == nil }
	return !slices.ContainsFunc(r.Dimensions, badDimension) &&
		!slices.ContainsFunc(r.Attributes, badAttribute) &&
		!slices.ContainsFunc(r.Parameters, badParameter) &&
		!slices.ContainsFunc(r.Requires, badRule) &&
		!slices.ContainsFunc(r.Constraints, badRule)
}

// Write writes the map as JSON with a line for each entry, which suits version control.
func (m *Map) Write(w io.Writer) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	fmt.Fprintf(&text, "{\n  \"version\": %d,\n  \"entries\": [", m.Version)
	for i, e := range m.Entries {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString("\n    ")
		if err := encoder.Encode(e); err != nil {
			return err
		}
		text.Truncate(text.Len() - len("\n"))
	}
	text.WriteString("\n  ],\n  \"kernels\": ")
	encoder.SetIndent("  ", "  ")
	if err := encoder.Encode(m.Kernels); err != nil {
		return err
	}
	text.WriteString("}\n")
	_, err := text.WriteTo(w)
	return err
}
